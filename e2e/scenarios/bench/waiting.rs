//! Many runs that wait for a person, in a full cluster, beside an operator that has nothing to do.

use super::*;

const WATCHED: Duration = Duration::from_secs(30);

/// Its writes, its share of a core in percent, and its memory.
fn at_rest(s: &Scenario, meter: &Meter) -> [f64; 3] {
    meter.await_rest();
    let (writes, used) = (meter.writes(), processor_seconds(s.operator.pid()));
    std::thread::sleep(WATCHED);
    let share = (processor_seconds(s.operator.pid()) - used) / WATCHED.as_secs_f64() * 100.0;
    [(meter.writes() - writes) as f64, share, mib(s.operator.peak_bytes())]
}

#[test]
#[ignore = "make bench"]
fn a_thousand_waiting_runs_cost_no_write_and_next_to_no_time() {
    let (s, mut figures) = (Scenario::alone(), Figures::new());
    let meter = s.operator.metered();
    println!("the empty operator's writes, % of a core and MiB: {:.2?}", at_rest(&s, &meter));

    let finished = s.deploy(&fleet::objects(0)).succeeds()["status"].take();
    s.operator.kill();
    s.project.create_all(4999, |number| run_of("web", &format!("old-{number}")).with("/status", finished.clone()));
    s.project.clutter(5000);
    s.target.clutter(5000);
    s.amend("Environment", "dev", needs_approval());
    let meter = s.operator.metered();
    s.project.create_all(1000, |number| run_of("web", &format!("waiting-{number}")));
    meter.await_rest();
    let phases = s.project.kubectl(&["get", "rrun", "--no-headers"]);
    assert_eq!(phases.lines().filter(|line| line.contains(" Waiting ")).count(), 1000);

    let [writes, share, peak] = at_rest(&s, &meter);
    figures.at_most("writes in 30 s", writes, 0.0);
    figures.at_most("% of a core", share, 1.0);
    figures.at_most("peak memory, MiB", peak, 96.0);
    let meter = s.operator.metered();
    eventually("every run's driver", || (meter.sum("reins_runs_active") == 1000).then_some(()));
    meter.await_rest();
    figures.at_most("writes after a restart", meter.writes() as f64, 0.0);
    figures.at_most("peak memory after it, MiB", mib(s.operator.peak_bytes()), 96.0);
}

#[test]
#[ignore = "make bench"]
fn five_thousand_runs_are_listed_at_once() {
    let (s, mut figures) = (Scenario::new(), Figures::new());
    let finished = s.deploy(&fleet::objects(0)).succeeds()["status"].take();
    s.operator.kill();
    s.project.create_all(4999, |number| run_of("web", &format!("old-{number}")).with("/status", finished.clone()));
    // Only a parent learns a process's peak once that has ended.
    let script = "import resource, subprocess, sys, time
began = time.monotonic()
lines = subprocess.check_output(sys.argv[1:]).count(b\"Succeeded\")
print(lines, time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";
    let (mut times, mut peak) = (Vec::new(), 0.0_f64);
    for _ in 0..5 {
        let (binary, mut printed) = (Operator::binary(), String::new());
        let command = format!("{} --kubeconfig $REINS_E2E_KUBECONFIG -n {} get", binary.display(), s.project.name);
        timed(|| printed = cluster().shell(&format!("python3 -c '{script}' {command}")));
        let numbers = Vec::from_iter(printed.split_whitespace().map(|word| word.parse::<f64>().unwrap()));
        assert_eq!(numbers[0], 5000.0);
        times.push(numbers[1]);
        peak = peak.max(numbers[2] / 1024.0);
    }
    figures.at_most("reins get, s", median(times), 0.3);
    figures.at_most("its peak memory, MiB", peak, 32.0);
}
