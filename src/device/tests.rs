//! The names of cards, from what their drivers report.

use itertools::Itertools;
use proptest::prelude::*;

use super::*;

const NEO: &str = "Intel(R) OpenCL Graphics";

fn card(platform: &str, vendor_id: u64, name: &str, units: u64) -> Properties {
    Properties::from([
        ("CL_DEVICE_TYPE", Value::List(vec!["CL_DEVICE_TYPE_GPU".into()])),
        ("CL_PLATFORM_NAME", Value::Text(platform.into())),
        ("CL_DEVICE_VENDOR_ID", Value::Number(vendor_id)),
        ("CL_DEVICE_NAME", Value::Text(name.into())),
        ("CL_DEVICE_MAX_COMPUTE_UNITS", Value::Number(units)),
    ])
}

impl Properties {
    fn and(mut self, name: &str, text: &str) -> Self {
        let value = text.parse().map_or(Value::Text(text.into()), Value::Number);
        self.0.insert(format!("CL_DEVICE_{name}"), value);
        self
    }
}

fn amd(chip: &str, board: &str, units: u64) -> Properties {
    card(AMD_PLATFORM, AMD, chip, units).and("BOARD_NAME_AMD", board).and("PCIE_ID_AMD", "26591")
}

fn mesa(vendor_id: u64, name: &str, units: u64) -> Properties {
    card("rusticl", vendor_id, name, units)
}

fn identity(properties: &Properties) -> Identity {
    Identity::of(&Listing { properties: properties.clone(), ..Listing::default() }, &Host::default())
}

/// The names of cards that are read together, each with its runner.
fn names_on<'a>(cards: impl IntoIterator<Item = (&'a Properties, &'a str)>) -> Vec<String> {
    let mut cards = cards.into_iter().map(|(card, runner)| (identity(card), runner)).collect_vec();
    unify_hardware(cards.iter_mut().map(|(identity, runner)| (identity, *runner)));
    cards.into_iter().map(|(identity, _)| identity.hardware).collect()
}

/// Each model, as several drivers report it.
fn models() -> Vec<(&'static str, Vec<Properties>)> {
    let uuid = |card: Properties, id| card.and("UUID_KHR", &format!("8680{id}-0800-0000-0300-000000000000"));
    vec![
        (
            "AMD Radeon RX 9070 XT, 64 compute units",
            vec![
                amd("gfx1201", "AMD Radeon RX 9070 XT", 32),
                amd("gfx1201", "AMD Radeon Graphics", 32),
                mesa(AMD, "AMD Radeon RX 9070 XT (radeonsi, gfx1201, LLVM 21.1.0, DRM 3.64)", 64),
                mesa(AMD, "zink Vulkan 1.4(AMD Radeon RX 9070 XT (RADV GFX1201) (MESA_RADV))", 1),
            ],
        ),
        ("AMD Radeon RX 570, 32 compute units", vec![amd("Ellesmere", "AMD Radeon RX 570 Series", 32)]),
        ("AMD Radeon RX 470, 32 compute units", vec![amd("Ellesmere", "Radeon (TM) RX 470 Graphics", 32)]),
        (
            "AMD Radeon RX 580, 36 compute units",
            vec![
                amd("Ellesmere", "Radeon RX 580 Series", 36),
                amd("gfx803", "Ellesmere [Radeon RX 470/480/570/570X/580/580X/590]", 36),
                card("Clover", AMD, "AMD Radeon RX 580 Series (polaris10, LLVM 15.0.7, DRM 3.52)", 36),
                card("Apple", 0x1021c00, "AMD Radeon RX 580 Compute Engine", 36).and("VENDOR", "AMD"),
            ],
        ),
        (
            "AMD Radeon RX Vega, 64 compute units",
            vec![
                amd("gfx900:xnack-", "Vega 10 XL/XT [Radeon RX Vega 56/64]", 64),
                mesa(AMD, "AMD Radeon RX Vega (radeonsi, vega10, LLVM 19.1.7, DRM 3.61)", 64),
            ],
        ),
        (
            "AMD Radeon RX 6800 XT, 72 compute units",
            vec![
                amd("gfx1030", "Navi 21 [Radeon RX 6800/6800 XT / 6900 XT]", 36),
                mesa(AMD, "AMD Radeon RX 6800 XT (radeonsi, navi21, LLVM 19.1.7, DRM 3.61)", 72),
            ],
        ),
        ("AMD Radeon Graphics (gfx906), 60 compute units", vec![amd("gfx906", "Device 66a1", 60)]),
        ("AMD Instinct MI300X, 304 compute units", vec![amd("gfx942", "AMD Instinct MI300X", 304)]),
        (
            "AMD Radeon Graphics (gfx90c), 8 compute units",
            vec![
                amd("gfx90c:xnack-", "AMD Radeon(TM) Graphics", 8),
                card(AMD_PLATFORM, AMD, "gfx90c", 8),
                mesa(AMD, "AMD Radeon Graphics (radeonsi, renoir, LLVM 19.1.7, DRM 3.61)", 8),
            ],
        ),
        ("AMD Radeon Graphics (gfx1103), 8 compute units", vec![amd("gfx1103", "AMD Radeon Graphics", 4)]),
        (
            "Intel Arc A770, 512 compute units",
            vec![
                card(NEO, INTEL, "Intel(R) Arc(TM) A770 Graphics", 512).and("ID_INTEL", "22176"),
                card(NEO, INTEL, "Intel(R) Graphics [0x56a0]", 512),
                mesa(INTEL, "Mesa Intel(R) Arc(tm) A770 Graphics (DG2)", 32),
                uuid(mesa(INTEL, "Mesa Intel(R) Graphics (DG2)", 400), "a056"),
            ],
        ),
        (
            "Intel Iris Xe Graphics [0x9a49], 96 compute units",
            vec![
                card(NEO, INTEL, "Intel(R) Iris(R) Xe Graphics [0x9a49]", 96),
                uuid(mesa(INTEL, "Mesa Intel(R) Xe Graphics (TGL GT2)", 6), "499a"),
            ],
        ),
        (
            "Intel Iris Xe Graphics [0x9a49], 80 compute units",
            vec![
                card(NEO, INTEL, "Intel(R) Iris(R) Xe Graphics [0x9a49]", 80),
                uuid(mesa(INTEL, "Mesa Intel(R) Iris(R) Xe Graphics (TGL GT2)", 5), "499a"),
            ],
        ),
        (
            "Intel UHD Graphics [0x9b41], 24 compute units",
            vec![card(NEO, INTEL, "UHD Graphics [0x9b41]", 24)],
        ),
        (
            "Intel UHD Graphics [0x46d1], 24 compute units",
            vec![card(NEO, INTEL, "UHD Graphics [0x46d1]", 24)],
        ),
        ("Intel UHD Graphics (JSL), 4 subslices", vec![mesa(INTEL, "Mesa Intel(R) UHD Graphics (JSL)", 4)]),
        (
            "NVIDIA TITAN V, 80 compute units",
            vec![
                card("NVIDIA CUDA", NVIDIA, "NVIDIA TITAN V", 80),
                card("clvk", NVIDIA, "TITAN V", 1),
                mesa(NVIDIA, "zink Vulkan 1.3(NVIDIA TITAN V (NVIDIA_PROPRIETARY))", 1),
            ],
        ),
        ("NVIDIA H100, 132 compute units", vec![card("NVIDIA CUDA", NVIDIA, "NVIDIA H100", 132)]),
        ("NVIDIA H100, 16 compute units", vec![card("NVIDIA CUDA", NVIDIA, "NVIDIA H100", 16)]),
        (
            "Arm Mali-G610, 4 compute units",
            vec![
                card("ARM Platform", 0xa8670000, "Mali-LODX r0p0", 4),
                card("ARM Platform", 0xa8670000, "Mali-G610 r0p0", 4),
                mesa(0, "Mali-G610 MC4 (Panfrost)", 4),
            ],
        ),
        (
            "Qualcomm Adreno 650, 3 compute units",
            vec![
                card("QUALCOMM", 0x5143, "QUALCOMM Adreno(TM)", 3)
                    .and("VERSION", "OpenCL 2.0 Adreno(TM) 650"),
                mesa(0x5143, "FD650", 9999),
                mesa(0x5143, "zink Vulkan 1.3(Turnip Adreno (TM) 650 (MESA_TURNIP))", 1),
            ],
        ),
        (
            "Apple M1, 8 compute units",
            vec![card("Apple", 0x1027f00, "Apple M1", 8), mesa(0, "Apple M1 (G13G B1)", 8)],
        ),
    ]
}

#[test]
fn a_card_has_one_name_under_every_driver_and_models_stay_apart() {
    let models = models();
    let (expected, cards): (Vec<_>, Vec<_>) =
        models.iter().flat_map(|(name, cards)| cards.iter().map(|card| (*name, (card, "")))).unzip();
    assert_eq!(names_on(cards.clone()), expected);
    assert_eq!(names_on(cards.into_iter().rev()), expected.into_iter().rev().collect_vec());
}

#[test]
fn a_name_that_fits_two_cards_goes_with_its_runner_or_stays() {
    let rtx = |platform, units| card(platform, NVIDIA, "GeForce RTX 3080", units);
    let (small, large, any) = (rtx("NVIDIA CUDA", 68), rtx("NVIDIA CUDA", 70), rtx("clvk", 1));
    let names = names_on([(&small, "a"), (&large, "b"), (&any, "b"), (&any, "c")]);
    assert_eq!(names[2..], ["NVIDIA GeForce RTX 3080, 70 compute units", "NVIDIA GeForce RTX 3080"]);
}

#[test]
fn a_card_that_loses_units_keeps_its_model_and_its_number() {
    let cards = [("c", 36), ("b", 18), ("a", 36)]
        .map(|(uuid, units)| amd("Ellesmere", "Radeon RX 580", units).and("UUID_KHR", uuid));
    let listed = Listing::numbered("", cards.into_iter().chain([amd("Ellesmere", "Radeon RX 570", 32)]));
    let labels = listed.iter().map(|listing| Identity::of(listing, &Host::default()).device_label());
    assert_eq!(
        labels.collect_vec(),
        ["AMD Radeon RX 580 #2", "AMD Radeon RX 580 #1", "AMD Radeon RX 580", "AMD Radeon RX 570"]
    );
}

#[test]
fn a_card_through_zink_is_under_another_driver() {
    let platforms = models()[0].1[2..].iter().map(|card| identity(card).platform).collect_vec();
    assert_eq!(platforms, ["rusticl", "rusticl on zink"]);
}

#[test]
fn the_names_of_format_1_stay_known() {
    for (card, name) in [
        (amd("Ellesmere", "Radeon RX 580 Series", 36), "AMD 1002:67df"),
        (card(NEO, INTEL, "Intel(R) UHD Graphics [0x9b41]", 24), "Intel 8086:9b41"),
        (
            mesa(INTEL, "Mesa Intel(R) UHD Graphics 630 (CFL GT2)", 3),
            "Intel UHD Graphics 630, 3 compute units",
        ),
        (card("clvk", NVIDIA, "TITAN V", 1), "NVIDIA TITAN V, 1 compute unit"),
    ] {
        assert!(identity(&card).has_hardware(name), "{name}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn any_report_gives_a_model_and_a_size(
        name in "(zink|gfx|Mali|Adreno|FD|\\[0x|[(), é:]|[0-9a-f]){0,9}",
        vendor_id in prop::sample::select(vec![AMD, INTEL, NVIDIA, 0]),
        units: u64,
    ) {
        let identity = identity(&card(AMD_PLATFORM, vendor_id, &name, units.max(1)).and("UUID_KHR", "8680aéé"));
        let size = identity.hardware.strip_prefix(identity.model()).unwrap();
        prop_assert!(size.contains("compute unit") != name.trim().starts_with("zink"));
    }
}
