//! A Delegate that is killed in each write of a deployment in turn.

use crate::support::walled::*;
use crate::support::*;

#[test]
#[ignore = "make soak"]
fn a_deployment_outlives_a_delegate_that_is_killed_in_any_of_its_writes() {
    let s = Scenario::in_sandbox();
    let (url, proxy) = (s.take_delegates(NODE), Proxy::start());
    s.sandbox_for_delegate();
    let token = s.project.kubectl(&["create", "token", "dev-deployer"]);
    let account = s.delegate_kubeconfig("proxied", &json!({"server": proxy.url}), &token);
    let start = || Delegate::spawn(&s, "a", &url, &["--own-cluster", &account]);
    let (mut pod, mut versions) = (start(), (1..).map(|number: u32| number.to_string()));
    s.deploy_through_delegate(&s.target.name);

    for is_helm in [true, false] {
        let mut deploy = || {
            let version = versions.next().unwrap();
            let objects = [idle(&version), page("page", &version)];
            s.service(if is_helm { chart("HelmRelease", &objects) } else { manifests(&objects) });
            (s.start(), version)
        };
        deploy().0.succeeds();
        for spared in 0.. {
            proxy.trap_write_after(spared);
            let (run, version) = deploy();
            let write = eventually("a write, or the end", || {
                proxy.trapped_write().map(Some).or(run.get().is("Finished").then_some(None))
            });
            if write.is_some() {
                drop(pod);
                pod = start();
            }
            proxy.open_trap();
            run.succeeds();
            assert_eq!(s.target.version(), version, "{write:?}");
            if is_helm {
                assert_mentions(&s.target.helm(&["status", "web-dev"]), &["STATUS: deployed"]);
            }
            if write.is_none() {
                assert!(spared > 3, "only {spared} writes");
                break;
            }
        }
    }
}
