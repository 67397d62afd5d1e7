//! What the command does with two ears: training, testing, the paper, and the renderer check.

use crate::common::{Folder, stored};
use soundward::{
    Audio, Direction,
    io::{read_sofa, write_wav},
    lab::HeadRenderer,
    sim::{Sounds, Synthetic},
};

/// With sounds, a head, and `ears.wav`: a second from each of two of that head's directions.
fn with_head() -> (Folder, [Direction; 2]) {
    let folder = Folder::new();
    folder.sounds();
    folder.write("head.sofa", stored("head.sofa"));
    let head = read_sofa(folder.path("head.sofa")).unwrap().head;
    let renderer = HeadRenderer::new(&head, 16_000).unwrap();
    let hiss = Synthetic::new(16_000).clip(0, 0).unwrap();
    let directions = [(60.0, 30.0), (-30.0, -30.0)]
        .map(|(azimuth, elevation)| head.nearest(Direction::from_degrees(azimuth, elevation)).0);
    let parts =
        directions.map(|direction| renderer.render(&hiss[..16_000], direction).unwrap().samples().to_vec());
    write_wav(folder.path("ears.wav"), &Audio::new(parts.concat(), 2, 16_000).unwrap()).unwrap();
    (folder, directions)
}

fn direction_at(rows: &str, time: &str) -> Direction {
    let fields: Vec<_> = rows.lines().find(|row| row.starts_with(time)).expect(rows).split(',').collect();
    Direction::from_degrees(fields[3].parse().unwrap(), fields[4].parse().unwrap())
}

#[test]
fn a_full_sphere_model_learns_a_head() {
    let (folder, [first, second]) = with_head();
    let train = "train binaural --hrtf head.sofa --sounds sounds --batch-size 64";
    folder.run(&format!("{train} --steps 500 --out model"));
    let rows = folder.run("locate ears.wav --model model");
    assert!(direction_at(&rows, "0.3,").angle_to_deg(first) < 10.0, "{rows}");
    assert!(direction_at(&rows, "1.7,").angle_to_deg(second) < 10.0, "{rows}");
    assert!(
        direction_at(&folder.run("locate ears.wav --model model --no-look-ahead"), "0.8,")
            .angle_to_deg(first)
            < 10.0
    );

    folder.write("turn.csv", "Time;Yaw\r\n0;90\r\n");
    let turned = direction_at(&folder.run("locate ears.wav --model model --rotation turn.csv"), "0.3,");
    assert!(turned.angle_to_deg(first.rotated(Direction::UP, 90.0)) < 10.0, "{turned:?}");
    folder.refuses("locate ears.wav --model elevation --rotation turn.csv", "only for the model `binaural`");
    folder.write("clock.csv", "time_s,yaw_deg\n0,0\n500,5\n1000,10\n1500,15\n");
    folder.refuses("locate ears.wav --model model --rotation clock.csv", "not milliseconds");

    let table = folder.run(
        "evaluate --model model --hrtf head.sofa --sounds sounds --classes hiss --repeats 2 --clean-only",
    );
    let cells: Vec<_> =
        table.lines().find(|row| row.starts_with("| head")).unwrap().split(['|', '°']).collect();
    assert!(cells[6].trim().parse::<f32>().unwrap() < 5.0, "{table}");
    assert!(table.contains("| Confidence |"), "{table}");
    folder.refuses("evaluate --model events --hrtf head.sofa --sounds sounds", "full-sphere");

    folder.run(&format!("{train} --hrtf head.sofa --steps 2 --from model --leave-out 0.2 --out any"));
    let (one, any) = (folder.json("info model"), folder.json("info any"));
    assert_eq!(one["head"], "head");
    assert_eq!(any["head"], "any");
    assert!(any["trained_on"].as_str().unwrap().starts_with("24 directions"));
    let papers = "train elevation --hrtf head.sofa --sounds sounds --out other";
    folder.refuses(&format!("{papers} --preset paper --from model"), "another kind");
    folder.refuses(papers, "train binaural");
}

#[test]
fn the_papers_network_learns_a_head() {
    let (folder, _) = with_head();
    let train = "train elevation --hrtf head.sofa --sounds sounds --classes hiss --validation sounds";
    folder.run(&format!("{train} --preset tuned --steps 300 --batch-size 64 --out model"));
    let log = String::from_utf8(folder.read("model.log.csv")).unwrap();
    assert!(log.trim().rsplit(',').next().unwrap().parse::<f32>().unwrap() < 5.0, "{log}");
    folder.run(&format!("{train} --steps 4 --preset paper --cues gfe,itd --out paper"));
    folder.run(&format!("{train} --steps 4 --preset tuned --from model --freeze layer.0 --out next"));
    assert!(folder.run("locate ears.wav --model next").lines().count() > 100);
    let info = folder.json("info head.sofa");
    assert_eq!(
        [&info["directions"], &info["receivers"], &info["taps"], &info["sample_rate"]],
        [15, 2, 24, 16_000]
    );
}

#[test]
fn the_elevation_paper_prints_its_table_and_draws_its_figures() {
    let (folder, _) = with_head();
    let reproduce = "reproduce elevation --hrtf head.sofa --sounds sounds --quick --out results --steps";
    let table = folder.run(&format!("{reproduce} 2"));
    assert!(table.contains("lacks 540 of the paper's 555"), "{table}");
    assert!(table.contains("| MFCC+CCF | anechoic | 96.9 / 99.2 / 1.59° |"), "{table}");
    assert_eq!(table.matches("\n| ").count(), 2 + 6 * 4);
    assert!(
        ["ild-itd.png", "errors-gfe.png", "table.md"]
            .iter()
            .all(|name| folder.path("results").join(name).exists())
    );
    folder.refuses(&format!("{reproduce} 3 --features gfe --rooms head.sofa"), "rooms are needed");
}

#[test]
fn the_renderer_check_sets_its_exit_code() {
    let (folder, directions) = with_head();
    let [first, second] = directions
        .map(|direction| format!("{:.0},{:.0}", direction.azimuth_deg(), direction.elevation_deg()));
    let check = "check-renderer ears.wav --hrtf head.sofa";
    folder.write("path.csv", format!("time_s,azimuth_deg,elevation_deg\n0,{first}\n1,{second}\n"));
    let report = folder.run(&format!("{check} --direction {first} --direction {second} --tolerance 1"));
    assert!(report.contains("passed: 2 of 2"));
    assert!(report == folder.run(&format!("{check} --directions path.csv --tolerance 1")));
    let output = folder
        .command(&format!("{check} --direction -{first} --direction {second} --json"))
        .output()
        .unwrap();
    let lines: Vec<serde_json::Value> = output
        .stdout
        .split(|&byte| byte == b'\n')
        .filter_map(|line| serde_json::from_slice(line).ok())
        .collect();
    assert_eq!(output.status.code(), Some(3), "{lines:?}");
    assert!(lines[0]["faults"][0].as_str().unwrap().contains("mirrored"), "{lines:?}");
    assert!(lines[1]["passed"] == true, "{lines:?}");
    folder.write("late.csv", "5,0,0\n");
    folder.refuses(&format!("{check} --directions late.csv"), "ends at 2.00 s");
}
