use std::f32::consts::FRAC_PI_2;

use rust_hdf5::{H5File, types::VarLenUnicode};

use super::*;

const TAPS: usize = 4;
const CARTESIAN: (&str, &str) = ("Type", "cartesian");
const SPHERICAL: (&str, &str) = ("Type", "spherical");

struct Variable {
    name: &'static str,
    shape: Vec<u64>,
    values: Vec<f32>,
    attributes: Vec<(&'static str, &'static str)>,
}

fn variable<const WIDTH: usize>(
    name: &'static str,
    rows: &[[f32; WIDTH]],
    attributes: &[(&'static str, &'static str)],
) -> Variable {
    let shape = vec![rows.len() as u64, WIDTH as u64];
    Variable { name, shape, values: rows.concat(), attributes: attributes.into() }
}

fn positions(rows: &[[f32; 3]]) -> Variable {
    variable("SourcePosition", rows, &[SPHERICAL])
}

/// Adds a rate if there is none, and responses that are an impulse of the measurement's index + 1.
fn read_with(measurements: usize, mut variables: Vec<Variable>) -> Result<Sofa, String> {
    let impulse =
        |response: usize| (0..TAPS).map(move |tap| if tap == 0 { (response / 2 + 1) as f32 } else { 0.0 });
    variables.push(Variable {
        name: "Data.IR",
        shape: vec![measurements as u64, 2, TAPS as u64],
        values: (0..2 * measurements).flat_map(impulse).collect(),
        attributes: Vec::new(),
    });
    if variables.iter().all(|variable| variable.name != "Data.SamplingRate") {
        variables.push(variable("Data.SamplingRate", &[[48_000.0]], &[]));
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("head.sofa");
    let file = H5File::options().no_locking().create(&path).unwrap();
    for Variable { name, shape, values, attributes } in variables {
        let dataset = file.new_dataset::<f32>().shape(shape).create(name).unwrap();
        dataset.write_raw(&values).unwrap();
        for (key, text) in attributes {
            dataset.new_attr::<VarLenUnicode>().shape(()).create(key).unwrap().write_string(text).unwrap();
        }
    }
    file.close_no_sync().unwrap();
    read_sofa(&path).map_err(|error| error.to_string())
}

fn read_positions(rows: &[[f32; 3]]) -> Sofa {
    read_with(rows.len(), vec![positions(rows)]).unwrap()
}

fn ring(step_deg: usize, elevation_deg: f32, distance_m: f32) -> Vec<[f32; 3]> {
    (0..360).step_by(step_deg).map(|azimuth_deg| [azimuth_deg as f32, elevation_deg, distance_m]).collect()
}

fn sphere(count: usize, distance_m: impl Fn(usize) -> f32) -> Vec<[f32; 3]> {
    let position = |index| {
        let direction = Direction::on_lattice(index, count);
        [direction.azimuth_deg(), direction.elevation_deg(), distance_m(index)]
    };
    (0..count).map(position).collect()
}

#[test]
fn every_way_to_place_a_source_two_metres_to_the_left() {
    let ahead = || positions(&[[0.0, 0.0, 2.0]]);
    let cases = [
        vec![positions(&[[90.0, 0.0, 2.0]])],
        vec![variable(
            "SourcePosition",
            &[[FRAC_PI_2, 0.0, 200.0]],
            &[SPHERICAL, ("Units", "radian, radian, cm")],
        )],
        vec![variable("SourcePosition", &[[0.0, 2000.0, 0.0]], &[("Units", "Millimeters")])],
        vec![
            variable("SourcePosition", &[[1.0, 3.0, 1.5]], &[CARTESIAN, ("Units", "metre")]),
            variable("ListenerPosition", &[[100.0, 100.0, 150.0]], &[CARTESIAN, ("Units", "centimetre")]),
        ],
        vec![positions(&[[0.0; 3]]), variable("ListenerPosition", &[[-90.0, 0.0, 2.0]], &[SPHERICAL])],
        vec![ahead(), variable("ListenerView", &[[0.0, -1.0, 0.0]], &[CARTESIAN])],
        vec![
            ahead(),
            variable("ListenerView", &[[-FRAC_PI_2, 0.0, 1.0]], &[SPHERICAL, ("Units", "rad, rad, m")]),
            variable("ListenerUp", &[[0.0, FRAC_PI_2, 1.0]], &[]),
        ],
        vec![
            ahead(),
            variable("ListenerView", &[[-90.0, 0.0, 1.0]], &[SPHERICAL]),
            variable("ListenerUp", &[[0.0, 0.0, 1.0]], &[]),
        ],
        vec![positions(&[[0.0, 90.0, 2.0]]), variable("ListenerUp", &[[0.0, -1.0, 0.0]], &[])],
        vec![positions(&[[0.0; 3]]), variable("EmitterPosition", &[[90.0, 0.0, 2.0]], &[SPHERICAL])],
        vec![
            variable("SourcePosition", &[[0.0, 3.0, 1.0]], &[CARTESIAN]),
            variable("SourceView", &[[0.0, -1.0, 0.0]], &[CARTESIAN]),
            variable("SourceUp", &[[0.0, 0.0, -1.0]], &[]),
            variable("EmitterPosition", &[[1.0, 0.0, 1.0]], &[CARTESIAN]),
        ],
    ];
    for (case, variables) in cases.into_iter().enumerate() {
        let sofa = read_with(1, variables).unwrap();
        let direction = sofa.head.directions()[0];
        assert!(direction.angle_to_deg(Direction::LEFT) < 0.01, "case {case}: {direction:?}");
        assert_eq!(sofa.distance_m, Some(2.0), "case {case}");
    }
}

#[test]
fn emitters_may_move_or_take_turns() {
    let moving = (vec![1, 3, 2], [[1.0, 0.0, 0.0], [1.0, 0.0, 0.0]]);
    let taking_turns = (vec![2, 3, 1], [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]);
    for (shape, values) in [moving, taking_turns] {
        let emitters = Variable { shape, ..variable("EmitterPosition", &values, &[CARTESIAN]) };
        let sofa = read_with(2, vec![positions(&[[0.0; 3]]), emitters]).unwrap();
        assert_eq!(sofa.head.directions(), [Direction::FRONT, Direction::LEFT]);
    }
}

#[test]
fn rates_and_delays_have_units() {
    let rate = || variable("Data.SamplingRate", &[[16.0], [16.0]], &[("Units", "kHz")]);
    for delay in [
        variable("Data.Delay", &[[0.0, 8.0]], &[]),
        variable("Data.Delay", &[[0.0, 8.0], [0.0, 8.0]], &[("Units", "samples")]),
        variable("Data.Delay", &[[0.0, 0.5]], &[("Units", "ms")]),
    ] {
        let head = read_with(2, vec![positions(&ring(180, 0.0, 1.0)), rate(), delay]).unwrap().head;
        let onset =
            |ear: usize| head.nearest(Direction::FRONT).1.row(ear).iter().position(|&tap| tap > 0.5).unwrap();
        assert_eq!(head.sample_rate_hz(), 16_000);
        assert_eq!(onset(1) - onset(0), 8);
    }
}

#[test]
fn what_cannot_be_honoured_is_named() {
    let front = [[1.0, 0.0, 0.0]];
    for (variable, cause) in [
        (variable("ListenerPosition", &front, &[("Units", "furlong")]), "`furlong` of `ListenerPosition`"),
        (variable("EmitterPosition", &front, &[("Type", "Spherical Harmonics")]), "`spherical harmonics`"),
        (variable("EmitterPosition", &[front[0]; 3], &[]), "`EmitterPosition` has the shape [3, 3]"),
        (variable("ListenerView", &[[0.0; 3]], &[]), "`ListenerView`"),
        (variable("ListenerPosition", &[[f32::NAN; 3]], &[]), "no direction"),
        (variable("Data.SamplingRate", &[[44_100.0], [48_000.0]], &[]), "44100 and 48000 Hz"),
    ] {
        let message = read_with(2, vec![positions(&ring(180, 0.0, 2.0)), variable]).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn the_farthest_of_several_distances_is_kept_with_its_responses_and_delays() {
    let rows = [ring(90, 0.0, 0.5), ring(90, 0.0, 1.0), ring(90, 0.0, 0.2)].concat();
    let delays = [[[1.0; 2]; 4], [[2.0; 2]; 4], [[3.0; 2]; 4]].concat();
    let sofa = read_with(rows.len(), vec![positions(&rows), variable("Data.Delay", &delays, &[])]).unwrap();
    assert_eq!(sofa.distance_m, Some(1.0));
    assert_eq!(sofa.other_distances_m, [0.2, 0.5]);
    let impulses = sofa.head.responses().slice(ndarray::s![.., 0, 2]).mapv(f32::round);
    assert_eq!(impulses.to_vec(), [5.0, 6.0, 7.0, 8.0]);
}

#[test]
fn coverage_comes_before_distance() {
    let full = [-40.0, -20.0, 0.0, 20.0, 40.0].map(|elevation_deg| ring(20, elevation_deg, 1.2)).concat();
    let sofa = read_positions(&[ring(2, 0.0, 3.0), full.clone()].concat());
    assert_eq!(sofa.head.directions().len(), full.len());
    assert_eq!(sofa.other_distances_m, [3.0]);
}

#[test]
fn a_near_field_on_another_grid_is_left_out() {
    let sofa = read_positions(&[sphere(200, |_| 0.3), sphere(150, |_| 1.5)].concat());
    assert_eq!(sofa.head.directions().len(), 150);
    assert_eq!(sofa.other_distances_m, [0.3]);
}

#[test]
fn distances_that_differ_by_direction_lose_nothing() {
    let jitter = sphere(400, |index| 0.9 + 0.01 * (index * 7 % 20) as f32);
    let staggered_rings = [ring(10, 0.0, 2.0), ring(10, 10.0, 1.4), ring(45, 45.0, 0.8)].concat();
    let mut along_walls = ring(5, 0.0, 0.0);
    for [azimuth_deg, _, distance_m] in &mut along_walls {
        let (sin, cos) = azimuth_deg.to_radians().sin_cos();
        *distance_m = (3.0 / cos.abs()).min(1.5 / sin.abs());
    }
    for rows in [jitter, staggered_rings, along_walls] {
        let sofa = read_positions(&rows);
        assert_eq!(sofa.head.directions().len(), rows.len());
        assert_eq!(sofa.other_distances_m, [0.0; 0]);
    }
}

#[test]
fn a_radius_of_zero_is_a_direction_with_no_distance() {
    let sofa = read_positions(&[[0.0, 0.0, 1.0], [90.0, 0.0, 0.0]]);
    let direction = sofa.head.directions()[1];
    assert!(direction.angle_to_deg(Direction::LEFT) < 0.01, "{direction:?}");
    assert_eq!(sofa.distance_m, None);
}
