//! The HTML page, as text and in a browser.

use serde_json::Value;

use crate::saved::{machine_with_a_saved_run, save_copy};
use crate::support::{Machine, Outcome, assert_has};

const MARKUP: &str = "<img src=http://127.0.0.1:9/x onerror=alert(1)><script>console.error(1)</script>";

/// A comparison of three drivers on a device that is named with markup, as `page.html`.
fn machine_with_a_page() -> Machine {
    let machine = machine_with_a_saved_run();
    for (version, speed) in [(8, 1.0), (9, 0.7), (10, 1.3)] {
        save_copy(&machine, &format!("runs/{version}"), MARKUP, speed, |record| {
            record.origin.run = format!("202701{version:02}T000000Z-1");
            (record.identity.hardware, record.identity.driver) =
                (MARKUP.into(), format!("{version}\"{MARKUP}"));
        });
    }
    machine.write(
        "runs/8/devices.json",
        machine.read("saved/devices.json").replace(
            &clgauge::results::read_runs(&[machine.path("saved")]).unwrap()[0].origin.run,
            "20270108T000000Z-1",
        ),
    );
    machine.clgauge("compare runs --html page.html").expect(0);
    machine
}

#[test]
fn the_page_has_every_section_and_no_markup_from_names() {
    let page = machine_with_a_page().read("page.html");
    let sections = [
        "headline-figures",
        "verdicts",
        "benchmarks",
        "driver-versions",
        "over-time",
        "curves-and-roofline",
        "variant-search",
        "spread-of-samples",
        "device-properties",
    ];
    sections.iter().for_each(|id| assert_has(&page, &format!("<section id=\"{id}\">")));
    assert_has(&page, "&lt;img src=");
    assert_has(&page, ">L1 ");
    assert!(["<img", "<script", "NaN", "inf%"].iter().all(|text| !page.contains(text)));
}

#[test]
#[ignore = "needs Chromium"]
fn browser_shows_names_as_text_without_an_error_or_a_request() {
    let machine = machine_with_a_page();
    let mut chromium = machine.command("chromium");
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]);
    chromium.args([
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--user-data-dir=profile",
        "--enable-logging=stderr",
        "--log-net-log=net.json",
        "--dump-dom",
    ]);
    // Chromium does not start as root with its sandbox.
    if Outcome::of(machine.command("id").arg("-u")).stdout.trim() == "0" {
        chromium.arg("--no-sandbox");
    }
    let load = |file: &str| {
        let mut command = machine.command("chromium");
        let outcome = Outcome::of(
            command.args(chromium.get_args()).arg(format!("file://{}", machine.path(file).display())),
        )
        .expect(0);
        let log: Value = serde_json::from_str(&machine.read("net.json")).unwrap();
        // The browser's own requests have no page as their initiator.
        let by_page = |event: &&Value| {
            event["params"]["url"].is_string()
                && event["params"]["initiator"]
                    .as_str()
                    .is_some_and(|origin| origin.starts_with("file:") || origin == "null")
        };
        (
            outcome.stderr.matches("CONSOLE").count(),
            log["events"].as_array().unwrap().iter().filter(by_page).count(),
            outcome.stdout,
        )
    };
    let (errors, requests, dom) = load("page.html");
    assert_eq!((errors, requests), (0, 0));
    assert_has(&dom, "<h3>&lt;img src=http://127.0.0.1:9/x onerror=alert(1)&gt;");

    // The same look does see a page that misbehaves.
    machine.write("bad.html", "<img src=http://localhost:8/x><script>console.error(1)</script>");
    let (errors, requests, _) = load("bad.html");
    assert!(errors > 0 && requests > 0, "{errors} {requests}");
}
