//! AWS: a role's session from STS, a login for ECR, and a token for EKS.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use http::Method;
use hyper::body::Bytes;
use parking_lot::Mutex;
use reqsign_aws_v4::{AssumeRoleWithWebIdentityCredentialProvider, Credential};
use reqsign_core::{HttpSend, ProvideCredential};

use super::account::{Account, TOKEN_SECONDS};
use super::credentials::{ClusterEndpoint, ClusterToken, Fresh, Masked, time_until};
use super::exchange::{Call, Service, below, call};
use super::sigv4::{self, sign, signer};
use crate::api::names;
use crate::connectors::{Connector, ProjectConnectors};
use crate::error::{Failure, Result};
use crate::plan::Login;
use crate::plan::address::cloud;
use crate::verify::providers::Credentials;

const ROLE: &str = "eks.amazonaws.com/role-arn";
const AUDIENCE: &str = "sts.amazonaws.com";
/// The keys of Flux's Buckets, of its SOPS secrets, and of the AWS CLI's variables.
const KEY_ID: [&str; 3] = ["accesskey", "aws_access_key_id", "AWS_ACCESS_KEY_ID"];
const SECRET_KEY: [&str; 3] = ["secretkey", "aws_secret_access_key", "AWS_SECRET_ACCESS_KEY"];
const SESSION_TOKEN: [&str; 3] = ["sessiontoken", "aws_session_token", "AWS_SESSION_TOKEN"];
/// EKS takes a token for this long after it was signed, whatever the signature's own lifetime says.
const EKS_TOKEN_TIME: Duration = Duration::from_secs(15 * 60);
const SIGNATURE_TIME: Duration = Duration::from_secs(60);

impl ProjectConnectors {
    /// Signs a call to `service` in the Connector's region, with the keys in its Secret or else as its identity.
    pub(in crate::connectors) async fn sign_for_aws(
        &self,
        connector: &Connector,
        service: &str,
        call: Call,
    ) -> Result<Call> {
        let region = cloud::aws_region(&connector.spec).map_err(|problem| connector.named_in(problem.into()))?;
        let keys = match (connector.line(&KEY_ID)?, connector.line(&SECRET_KEY)?, &connector.spec.identity) {
            (Some(id), Some(key), None) => Credential {
                access_key_id: id.to_owned(),
                secret_access_key: key.to_owned(),
                session_token: connector.line(&SESSION_TOKEN)?.map(str::to_owned),
                expires_in: None,
            },
            (_, _, None) => return Err(connector.lacks("use accesskey and secretkey, or set identity")),
            (_, _, Some(_)) => {
                connector.check_lacks(&SECRET_KEY, "identity is set")?;
                let account = self.identity_account(connector).await?;
                account.cached(&self.connectors.identities.sessions, "", session(&account, &region)).await?.value
            }
        };
        keys.mask(&self.redactor);
        sign(signer(service, &region), &keys, call, None).await.map_err(|failure| connector.named_in(failure))
    }
}

/// Carries reqsign's call to STS over the Connector's route, and keeps our own account of a failure.
struct Transport(Service, Arc<Mutex<Option<Failure>>>);

impl std::fmt::Debug for Transport {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.0.name)
    }
}

impl HttpSend for Transport {
    async fn http_send(&self, call: http::Request<Bytes>) -> reqsign_core::Result<http::Response<Bytes>> {
        let body = self.0.send(call.map(Vec::from)).await.map_err(|failure| {
            *self.1.lock() = Some(failure);
            reqsign_core::Error::unexpected("the call failed")
        });
        Ok(http::Response::new(body?.into()))
    }
}

fn role<'a>(account: &'a Account) -> Result<&'a str> {
    account.required_annotation(ROLE, "arn:aws[a-z-]*:iam::[0-9]{12}:role/[!-~]+", "arn:aws:iam::ACCOUNT:role/NAME")
}

async fn session(account: &Account<'_>, region: &str) -> Result<Fresh<Credential>> {
    let (role, (token, _)) = (role(account)?, account.token(AUDIENCE, TOKEN_SECONDS).await?);
    let (subject, audience) = (account.subject(), account.audience(AUDIENCE));
    let remedy =
        format!("have its trust policy allow {subject} of this cluster's issuer, with the audience {audience}");
    let (sts, failure) = (account.service("AWS STS", &format!("the role {role}"), &remedy), Arc::default());
    let endpoint = below(account.identity.endpoints.token.as_deref(), &cloud::aws_endpoint("sts", region), "");
    let provider = AssumeRoleWithWebIdentityCredentialProvider::new()
        .with_role_arn(role)
        .with_subject_token(token)
        .with_role_session_name(names::fit(&format!("reins.{}.{}", account.connectors.project, account.name()), 64))
        .with_sts_endpoint(endpoint);
    let context = sigv4::context().with_http_send(Transport(sts.clone(), Arc::clone(&failure)));
    let keys = provider.provide_credential(&context).await.ok().flatten();
    let mut keys = keys.ok_or_else(|| failure.lock().take().unwrap_or_else(|| sts.foreign()))?;
    keys.mask(&sts.redactor);
    // The cache decides how long they are used.
    let expiry = keys.expires_in.take().map(|time| time.as_second());
    Ok((keys, time_until(sts.name, &expiry.into())?))
}

pub async fn ecr_login(account: &Account<'_>) -> Result<Fresh<Login>> {
    let region = cloud::aws_region(&account.connector.spec)?;
    let (keys, _) = session(account, &region).await?;
    let ecr = account.service("ECR", "a login", &format!("allow ecr:GetAuthorizationToken to {}", role(account)?));
    let url = below(account.identity.endpoints.api.as_deref(), &cloud::aws_endpoint("api.ecr", &region), "");
    let headers = [
        ("content-type", "application/x-amz-json-1.1"),
        ("x-amz-target", "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken"),
    ];
    let call = sign(signer("ecr", &region), &keys, call(Method::POST, &url, &headers, "{}".into())?, None).await?;
    let data = ecr.json(call).await?.pointer("/authorizationData/0").cloned().unwrap_or_default();
    let pair = BASE64_STANDARD.decode(ecr.token(&data, "/authorizationToken")?).ok();
    let pair = pair.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default();
    let (user, password) = pair.split_once(':').ok_or_else(|| ecr.foreign())?;
    Ok((Login { user: user.into(), password: password.into() }, time_until(ecr.name, &data["expiresAt"])?))
}

pub async fn eks_token(account: &Account<'_>, describes: bool) -> Result<Fresh<ClusterToken>> {
    let (spec, endpoints) = (&account.connector.spec, &account.identity.endpoints);
    let (region, (_, name)) = (cloud::aws_region(spec)?, cloud::eks_cluster(spec)?);
    let (keys, lifetime) = session(account, &region).await?;
    let mut endpoint = None;
    if describes {
        let remedy = format!("check its name and region, and allow eks:DescribeCluster to {}", role(account)?);
        let eks = account.service("EKS", &format!("the cluster {name}"), &remedy);
        let url = below(endpoints.api.as_deref(), &cloud::aws_endpoint("eks", &region), &format!("clusters/{name}"));
        let call = sign(signer("eks", &region), &keys, call(Method::GET, &url, &[], String::new())?, None).await?;
        let cluster = &eks.json(call).await?["cluster"];
        endpoint = Some(ClusterEndpoint::new(&cluster["endpoint"], &cluster["certificateAuthority"]["data"])?);
    }
    // The token is a signed call to STS, which EKS makes to learn who we are. It makes none to a VPC endpoint.
    let public =
        endpoints.token.as_deref().filter(|url| url.starts_with("https://sts.") || url.starts_with("https://sts-"));
    let url = below(public, &cloud::aws_endpoint("sts", &region), "?Action=GetCallerIdentity&Version=2011-06-15");
    let call = call(Method::GET, &url, &[("x-k8s-aws-id", name)], String::new())?;
    let signed = sign(signer("sts", &region), &keys, call, Some(SIGNATURE_TIME)).await?;
    let token = format!("k8s-aws-v1.{}", BASE64_URL_SAFE_NO_PAD.encode(signed.uri().to_string()));
    Ok((ClusterToken { token, endpoint }, lifetime.min(EKS_TOKEN_TIME)))
}
