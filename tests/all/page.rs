//! The HTML page, as text and in a browser.

use serde_json::Value;

use clgauge::internals::read_runs;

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
        machine
            .read("saved/devices.json")
            .replace(&read_runs(&[machine.path("saved")]).unwrap()[0].origin.run, "20270108T000000Z-1"),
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
        "ratios",
        "other-pairs",
        "key",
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
    assert_has(&page, "<title>Regression: ");
    assert!(page.find("id=\"verdicts\"") < page.find("id=\"headline-figures\""));
    assert!(["<img", "<script", "NaN", "inf%"].iter().all(|text| !page.contains(text)));
}

/// Opens a file in Chromium, which can reach no host. Standard output is the document as it then is.
fn browse(machine: &Machine, file: &str) -> Outcome {
    let mut chromium = machine.command("chromium");
    chromium.args(["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]);
    chromium.args(["--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"]);
    chromium.args([
        "--user-data-dir=profile",
        "--enable-logging=stderr",
        "--log-net-log=net.json",
        "--dump-dom",
    ]);
    // Chromium does not start as root with its sandbox.
    if Outcome::of(machine.command("id").arg("-u")).stdout.trim() == "0" {
        chromium.arg("--no-sandbox");
    }
    Outcome::of(chromium.arg(format!("file://{}", machine.path(file).display()))).expect(0)
}

#[test]
#[ignore = "needs Chromium"]
fn browser_shows_every_value_at_390_and_1280_pixels() {
    let machine = machine_with_a_page();
    // The page in a frame of each width, with everything opened. What sticks out of its panel or of the
    // screen is hidden.
    let hidden = |page: &str| {
        let page = page.replace("<details>", "<details open>").replace('&', "&amp;").replace('"', "&quot;");
        let frames = [390, 1280].map(|width| format!("<iframe width={width} srcdoc=\"{page}\"></iframe>"));
        let script = "onload = () => document.body.textContent = [...document.querySelectorAll('iframe')].map(frame => {
            const values = [...frame.contentDocument.querySelectorAll('td, span.n, dd')];
            const edge = value => Math.min(frame.width, value.closest('figure, .sheet, body').getBoundingClientRect().right);
            const hidden = values.filter(value => value.getBoundingClientRect().right > edge(value) + 1);
            return `${frame.width}: ${values.length > 1000 ? hidden.length : 'no values'} hidden;`;
        }).join(' ')";
        machine.write(
            "frames.html",
            format!("<meta charset=utf-8><script>{script}</script>{}", frames.concat()),
        );
        browse(&machine, "frames.html").stdout
    };
    let page = machine.read("page.html");
    assert_has(&hidden(&page), "390: 0 hidden; 1280: 0 hidden;");
    // The same look does see tables that are too wide.
    assert!(!hidden(&page.replace("</style>", "table { min-width: 2000px }</style>")).contains(" 0 hidden"));
}

#[test]
#[ignore = "needs Chromium"]
fn browser_shows_names_as_text_without_an_error_or_a_request() {
    let machine = machine_with_a_page();
    let load = |file: &str| {
        let outcome = browse(&machine, file);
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
