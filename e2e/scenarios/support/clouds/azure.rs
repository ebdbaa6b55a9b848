//! Stand-ins for Microsoft Entra ID's token endpoint, ACR's exchange, and AKS in Azure Resource Manager.

use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::state::{State, bearer, reply};
use crate::support::{Call, PASSWORD, USER};

pub const TENANT: &str = "11111111-2222-3333-4444-555555555555";
pub const AKS_SCOPE: &str = "6dae42f8-4368-4678-94ff-3960e28e3630/.default";
pub const AKS_CLUSTER: &str =
    "/subscriptions/0000/resourceGroups/shop/providers/Microsoft.ContainerService/managedClusters/prod";
pub const ACR: &str = "acr";

pub fn token(state: &mut State, call: &Call, tenant: &str) -> Response {
    let refuse = |status, error: &str, text: &str| {
        reply(status, json!({"error": error, "error_description": format!("{text}\r\nTrace ID: 0")}))
    };
    let (client, scope) = (call.field("client_id"), call.field("scope"));
    if let Some(seconds) = state.throttled() {
        let refusal = refuse(429, "temporarily_unavailable", "AADSTS90055: Too many requests.");
        return ([("retry-after", seconds.to_string())], refusal).into_response();
    } else if tenant != TENANT {
        return refuse(400, "invalid_request", &format!("AADSTS90002: Tenant '{tenant}' not found."));
    } else if call.method != "POST" || call.field("grant_type") != "client_credentials" || !scope.ends_with("/.default")
    {
        return refuse(400, "invalid_scope", "AADSTS1002012: The scope is not valid for this flow.");
    } else if call.field("client_assertion_type") == "urn:ietf:params:oauth:client-assertion-type:jwt-bearer" {
        let account = state.account(&call.field("client_assertion"), "api://AzureADTokenExchange");
        if account.as_ref() != Some(&client) || !state.trusted.contains(&client) {
            return refuse(401, "invalid_client", "AADSTS700213: No matching federated identity record found.");
        }
    } else if [client.as_str(), &call.field("client_secret")] != [USER, PASSWORD] {
        return refuse(401, "invalid_client", "AADSTS7000215: Invalid client secret provided.");
    }
    let (token, _) = state.issue(&client, &scope);
    reply(200, json!({"token_type": "Bearer", "expires_in": state.lifetime, "access_token": token}))
}

pub fn registry_token(state: &mut State, call: &Call) -> Response {
    let holder = state.holder(&call.field("access_token"), &["https://containerregistry.azure.net/.default"]);
    match holder.filter(|_| call.field("grant_type") == "access_token" && !call.field("service").is_empty()) {
        Some(holder) => reply(200, json!({"refresh_token": state.issue(&holder, ACR).0})),
        None => reply(401, json!({"errors": [{"code": "UNAUTHORIZED", "message": "authentication required"}]})),
    }
}

pub fn cluster(state: &mut State, call: &Call) -> Response {
    let refuse = |status, code: &str| reply(status, json!({"error": {"code": code, "message": "Refused."}}));
    if state.holder(bearer(call), &["https://management.azure.com/.default"]).is_none() {
        return refuse(401, "InvalidAuthenticationToken");
    } else if call.field("api-version").is_empty() {
        return refuse(400, "MissingApiVersionParameter");
    } else if call.method != "POST" || call.path() != format!("{AKS_CLUSTER}/listClusterUserCredential") {
        return refuse(404, "ResourceNotFound");
    }
    let (server, authority) = (&state.cluster.0, BASE64_STANDARD.encode(&state.cluster.1));
    let kubeconfig = format!(
        "clusters:\n- name: prod\n  cluster:\n    server: {server}\n    certificate-authority-data: {authority}\n\
         users:\n- name: clusterUser\n  user:\n    exec: {{command: kubelogin}}\n"
    );
    reply(200, json!({"kubeconfigs": [{"name": "clusterUser", "value": BASE64_STANDARD.encode(kubeconfig)}]}))
}
