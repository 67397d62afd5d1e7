use soundward_core::Direction;

use super::*;

fn rows(text: &str) -> Result<String, String> {
    let labels = parse(text).map_err(|cause| cause.to_string())?.labels;
    Ok(labels.iter().map(|label| LabelFormat::Labels.row(label)).collect::<Vec<_>>().join(" "))
}

#[test]
fn every_year_and_spelling_gives_the_same_labels() {
    for text in [
        "3,1,0,90,0\n4,1,0,-45.5,0",
        "3,1,90,0\r\n\r\n4,1,-45.5,0\r\n",
        "My labels\nFrame;Class;Source;Azimuth (deg);Elevation\n3,0;1;0;90;0\n;;;;\n4;1;0;-45,5;0\n",
        "3 1 0  90 0 200\r4 1 0 -45.5 0 2.55\r",
        "\"3\", \"1\", 0, 0, 1, 0\n4.0,1,0,0.7009,-0.7133,0,\n",
        "3,1,0,0,0.5,0,2.0\n4,1,0,0.7009,-0.7133,0,2.0\n",
        "frame,class,source,azimuth,distance,onscreen\n3,1,0,90,200,1\n4,1,0,-45.5,200,0\n",
        "elevation\tazimuth\tclass\tframe\n0\t90\t1\t3\n0\t-45.5\t1\t4\n",
        "frame,class,azimuth_rad,elevation_rad\n3,1,1.5708,0\n4,1,-0.7941,0\n",
        "frame (100 ms),class,class_id,event,source_azimuth\n3,dog,1,bark,90\n4,dog,1,,-45.5\n",
        "frame number,active class index,track number index,azimuth,elevation\n3,1,0,90,0\n4,1,0,-45.5,0\n",
        "id,frame,class,track,x_cm,y_m,z_m\n7,3,1,0,0,1,0\n8,4,1,0,70.09,-0.7133,0\n",
    ] {
        assert_eq!(rows(text).as_deref(), Ok("3,1,0,90,0 4,1,0,-45.5,0"), "{text}");
    }
}

#[test]
fn a_right_angle_in_rounded_radians_is_overhead() {
    let file = parse("frame,class,azimuth,elevation_rad\n0,0,0,1.571").unwrap();
    assert!(file.labels[0].direction.angle_to_deg(Direction::UP) < 0.001, "{file:?}");
}

#[test]
fn a_file_with_no_rows_has_no_labels() {
    for text in ["", "\n,,\n", "frame,class,source,azimuth,elevation\n"] {
        assert_eq!(rows(text).as_deref(), Ok(""), "{text}");
    }
}

#[test]
fn doubtful_files_say_why() {
    for (text, reason) in [
        ("3,1,0,0,0,1", "could be x, y, z or"),
        ("3,1,0,90,0\n4,1,0,90", "line 2: it has 4 fields"),
        ("3,1,0,90,\n4,1,0,45,", "fifth field is empty"),
        ("3,1,0,90,120", "not a direction"),
        ("3,1,0,400,0", "not a direction"),
        ("3.5,1,0,90,0", "whole number"),
        ("x3,1,0,90,0", "`x3` is not a number"),
        ("3,dog,0,90,0", "`dog` is not a number"),
        ("3,1,0,nan,0", "`nan` is not a number"),
        ("3,1,0,90,nan", "`nan` is not a number"),
        ("3,1,0,90,10°", "`10°` is not a number"),
        ("frame,class,azimuth,elevation\n3,1,0,90,0", "the header has 4"),
        ("frame,class,source,azimuth,elevation,distance\n3,1,90,0,50", "the header has 6"),
        ("frame,event,azimuth,elevation,distance\n3,1,0,90,0", "must name `class`"),
        ("frame,class,azimuth,pitch\n0,0,90,40", "`pitch`"),
        ("a,b,c,d\n0,0,90,40", "`a`"),
        ("just some notes", "no rows"),
    ] {
        let found = rows(text);
        assert!(found.as_ref().is_err_and(|message| message.contains(reason)), "{text}: {found:?}");
    }
}

#[test]
fn times_are_told_from_frames() {
    for text in [
        "time_s,track,class,azimuth_deg,elevation_deg,confidence\n0,0,,5,,0.5",
        "track,class,start_s,end_s,azimuth_deg,elevation_deg,confidence\n0,dog,0,1,5,5,0.5",
    ] {
        assert!(matches!(parse(text), Err(Cause::TimesNotFrames)), "{text}");
    }
}

#[test]
fn unused_columns_are_named() {
    let cases: [(&str, &[&str]); 7] = [
        ("3,1,0,90,0", &[]),
        ("3,1,0,90,0,200", &["distance"]),
        ("3,1,0,0,1,0,2.5", &["distance"]),
        ("3,1,0,0,1,0,0", &[]),
        ("frame,class,source,azimuth,distance,onscreen\n3,1,0,90,200,0", &["distance", "onscreen"]),
        ("frame,class,azimuth,elevation,Level (dB),note\n3,1,90,0,-20,loud", &["Level (dB)"]),
        (",frame,class,x,y,z,distance\n0,3,1,0,1,0,0", &[]),
    ];
    for (text, expected) in cases {
        assert_eq!(parse(text).unwrap().unused_columns, expected, "{text}");
    }
}

#[test]
fn each_format_has_its_scorers_columns() {
    let label = Label { frame: 3, class: 1, track: 2, direction: Direction::from_degrees(-90.0, 30.0) };
    assert_eq!(LabelFormat::Labels.row(&label), "3,1,2,-90,30");
    assert_eq!(LabelFormat::Dcase2021.row(&label), "3,1,2,0,-0.866025,0.5");
    assert_eq!(LabelFormat::Dcase2022.row(&label), "3,1,2,0,-0.866025,0.5");
    assert_eq!(LabelFormat::Dcase2023.row(&label), "3,1,2,0,-0.866025,0.5,0");
}

#[test]
fn every_format_is_read_back_even_along_an_axis() {
    use LabelFormat::*;
    let elevations_deg = [-90.0, -33.3, 0.0, 0.01, 0.05, 0.5, 45.0, 89.99999, 90.0];
    for format in [Labels, Dcase2021, Dcase2022, Dcase2023] {
        for azimuth_deg in [-90.0, 0.0, 1.0, 90.0, 123.4, 180.0] {
            for elevation_deg in elevations_deg {
                let direction = Direction::from_degrees(azimuth_deg, elevation_deg);
                let row = format.row(&Label { frame: 3, class: 1, track: 2, direction });
                let file = parse(&row).unwrap_or_else(|cause| panic!("{row}: {cause}"));
                let read = file.labels[0];
                assert_eq!((read.frame, read.class, read.track), (3, 1, 2), "{row}");
                assert!(read.direction.angle_to_deg(direction) < 0.08, "{row}");
                assert!(file.unused_columns.is_empty(), "{row}");
            }
        }
    }
}
