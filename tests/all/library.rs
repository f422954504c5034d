//! The library's public names, as another crate uses them.

use clgauge::internals::{Backend, Host, Limits, MIB, Session, Suite, discover};
use clgauge::{Arg, Error, Kernel, Lab, Status};

use crate::support::{BINARY, Machine, assert_has, in_own_process};

fn doubling(body: &str) -> Kernel {
    let source = format!(
        "kernel void twice(global const float *x, global float *y) {{ int i = get_global_id(0); {body} }}"
    );
    Kernel::new("twice", &source)
        .size("N", [4096])
        .global(["N"])
        .arg(Arg::input("float", "N"))
        .arg(Arg::output("float", "N"))
}

#[test]
fn a_job_gives_values_intervals_and_variants_and_saves_a_run() {
    let machine = Machine::new();
    let ran = in_own_process(&machine, || {
        let lab = Lab::with_worker(BINARY).unwrap();
        let kernel = doubling("y[i] = x[i] * (V == 2 ? 3 : 2);").tune("V", 0..4).bytes("8 * N");
        let job = lab.job().device("cpu").benchmark("local/latency").kernel(kernel).rounds(2).save_in("run");
        let [built_in, own] = &job.measure().unwrap()[..] else { panic!("two rows were asked for") };
        assert_eq!(
            (built_in.id(), own.id(), own.device()),
            ("local/latency", "user/twice/4096", &lab.devices()[0])
        );
        let (low, high) = own.interval().unwrap();
        assert!((low..=high).contains(&own.value().unwrap()));
        let variants = own.variants();
        assert_eq!(Some(variants[0].name.as_str()), own.winner());
        assert_eq!((variants[3].name.as_str(), variants[3].value), ("V:2", Err(Status::WrongResult)));
    });
    if ran.is_some() {
        assert_has(&machine.clgauge("report run").expect(0).stdout, "user/twice/4096");
    }
}

#[test]
fn errors_have_types() {
    in_own_process(&Machine::new(), || {
        let lab = Lab::with_worker(BINARY).unwrap();
        let measure = |kernel| lab.job().kernel(kernel).rounds(1).measure();
        assert!(matches!(lab.job().device("abacus").measure(), Err(Error::NoDevice(_))));
        assert!(matches!(lab.job().benchmark("flop").measure(), Err(Error::NoBenchmark(_))));
        assert!(matches!(measure(doubling("").global(["M"])), Err(Error::Manifest(_))));
        assert!(matches!(measure(doubling("").local([1000])), Err(Error::Unfit(_))));
        let crashed = measure(doubling("y[(long)i << 40] = 0;")).unwrap()[0].value();
        assert!(matches!(crashed, Err(Error::Failed { status: Status::Crashed, .. })), "{crashed:?}");
    });
}

#[test]
fn a_session_tells_when_it_has_freed_memory() {
    in_own_process(&Machine::new(), || {
        let device = &discover(None).unwrap()[0];
        let limits = Limits::new(&device.properties, &Host::detect()).lowered(256, 64 * MIB);
        let mut session = Session::open(device, &limits).unwrap();
        let mut frees_for = |id| {
            let benchmark = Suite::built_in().find(id).unwrap();
            let variant = &benchmark.variants(&limits).unwrap()[0];
            session.load(&benchmark.plan(variant, &limits).unwrap()).unwrap();
            session.has_freed_memory()
        };
        // The stream's buffer is kept, until the image needs its room.
        let rows = ["global/read", "flops/f32", "global/read", "image/read", "image/read"];
        assert_eq!(rows.map(&mut frees_for), [false, false, false, true, false]);
    });
}
