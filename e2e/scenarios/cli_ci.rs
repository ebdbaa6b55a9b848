//! `reins run` from a CI job that may be retried.

use crate::support::*;

const JOB: &str = "run web --as rita --name build-7 --ttl 30d -i version=1";

#[test]
fn jobs_that_name_the_same_run_deploy_once_and_all_get_its_result() {
    let s = Scenario::new();
    s.runner();
    s.service(versioned());
    s.steps(json!([pause("go"), rolling()]));
    let jobs = [(); 4].map(|()| s.reins(JOB));
    jobs.iter().for_each(|job| drop(job.prints("dev/go Waiting")));
    s.during(&s.run_in(&s.project, "build-7"), "dev/go", || ());
    for job in jobs {
        job.ends(0, &["run build-7 Succeeded"]);
    }
    let deployed = s.target.fingerprint();

    s.project.delete("Pipeline", "web");
    s.reins(&format!("{JOB} --annotation attempt=2")).ends(0, &["exists already", "run build-7 Succeeded"]);
    assert_eq!(s.reins(&format!("{JOB} --detach")).ends(0, &[]), "build-7\n");
    s.reins(&JOB.replace("version=1", "version=2"))
        .ends(1, &["choose another --name", r#"spec.inputs.version is "1" there, and "2" here"#]);
    s.reins(&format!("{JOB} --stage dev --at 1h")).ends(1, &["spec.stages", "spec.startAt"]);
    assert_eq!((s.project.list("PipelineRun", "").len(), s.target.fingerprint()), (1, deployed));
}

#[test]
fn a_retried_job_gets_a_failure_again_and_keeps_a_schedule() {
    let s = Scenario::new();
    s.service(manifests(&[broken("1")]));
    s.reins("run web --name bad").ends(3, &[]);
    s.reins("run web --name bad").ends(3, &["run bad RolledBack", "retry bad --watch"]);

    let scheduled = [(); 2].map(|()| s.reins("run web --name later --at 1h -d -o json").json());
    assert_eq!(scheduled[0]["spec"], scheduled[1]["spec"]);
    s.reins("run web --name later --at 2999-01-01T00:00:00Z -d").ends(1, &["spec.startAt"]);
    s.reins("run web --name later").ends(1, &["spec.startAt"]);
}

#[test]
fn annotations_go_on_the_run_and_on_its_retry() {
    let s = Scenario::new();
    s.service(manifests(&[idle("1")]));
    let address = "https://ci.example/builds?id=7";
    s.reins(&format!("run web --name noted --annotation commit=4f2a9c1 --annotation 'ci.example/build={address}'"))
        .ends(0, &[]);
    let shown = s.reins("get noted").ends(0, &["commit: 4f2a9c1", &format!("ci.example/build: {address}")]);
    assert!(!shown.contains("reins.dev/"), "{shown}");

    let run = s.run_in(&s.project, "noted");
    let retry = run.sequel(&s.runner().does(&run, "Retry", "")).succeeds();
    assert_eq!(retry.text("/metadata/annotations/commit"), "4f2a9c1");

    s.reins("run web --annotation reins.dev/started-as=a/b").ends(2, &["belongs to Reins"]);
    s.reins("run web --name Build_7").ends(2, &["lower-case"]);
}
