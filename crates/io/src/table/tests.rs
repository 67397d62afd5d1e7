//! What all three kinds of table share.

use soundward_core::Direction;

use crate::{
    labels, read_directions,
    timeline::{parse_directions, parse_rotations},
};

const CLEAN: &str = "start_s,azimuth_deg,elevation_deg\n0,30,0\n1.5,-45.5,10\n";

fn refusal(text: &str) -> String {
    parse_directions(text).expect_err(text).to_string()
}

fn assert_same_as_clean(text: &str) {
    let expected = [(0.0, Direction::from_degrees(30.0, 0.0)), (1.5, Direction::from_degrees(-45.5, 10.0))];
    let found = parse_directions(text).unwrap_or_else(|cause| panic!("{text}: {cause}"));
    assert_eq!(found.len(), expected.len(), "{text}");
    for ((span_s, direction), (start_s, expected)) in found.into_iter().zip(expected) {
        assert!((span_s.start - start_s).abs() < 1e-9, "{text}: {span_s:?}");
        assert!(direction.angle_to_deg(expected) < 0.01, "{text}: {direction:?}");
    }
}

#[test]
fn separators_titles_and_comments_change_nothing() {
    for text in [
        CLEAN,
        "START;AZIMUTH;ELEVATION\r0;30;0\r;;\r1,500;−45,5;10\r",
        "start,azimuth,elevation\n0,30,0\n\"1,500\",\"-45,5\",10\n",
        "Azimuth, elevation\nstart\taz\tel\n\n0\t30\t0\n1,5\t-45,5\t10\n",
        "Take,2\nRate,48000\n\n,start,az,el\n,0,30,0\n,1.5,-45.5,10\n",
        "# start (s) azimuth elevation\n  0   30  0\n#TODO\n# 1 2 3\n1.5 -45.5 10\n",
        "# azimuth and elevation of a talker\n0 30 0\n######\n1.5 -45.5 10\n",
        "| start | az | el |\n|---|---|---|\n| 0 | 30 | 0 |\n| 1.5 | -45.5 | 10 |\n",
        ",start,az,el\n0,0,30,0\n1,1.5,-45.5,10\n",
    ] {
        assert_same_as_clean(text);
    }
}

#[test]
fn utf_16_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.txt");
    let bytes: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(&path, bytes).unwrap();
    assert_eq!(read_directions(&path).unwrap(), parse_directions(CLEAN).unwrap());
}

#[test]
fn a_text_column_is_harmless() {
    for text in [
        "start,az,el,note\n0,30,0,left; then right\n1.5,-45.5,10\n",
        "who,start,az,el\n,0,30,0\nBob,1.5,-45.5,10\n",
        "start,what,az,el\n0,\"1, 2, \"\"3\"\"\",30,0\n1.5,\"two\nlines\",-45.5,10\n",
        "start;az;el;stop reason\n0;30;0;a, b, c\n;;;only a note\n1,5;-45,5;10;#2\n",
        "start,az,el,note\n0,30,0,7\n1.5,-45.5,10,\n",
        "0,30,0\n1.5,-45.5,10,door\n",
        "0,30,0,\n1.5,-45.5,10,\n",
        "start,az,el,note\n0,30,0,left, then right\n1.5,-45.5,10,\n",
        "0 30 0 the first\n1.5 -45.5 10 another\n",
    ] {
        assert_same_as_clean(text);
    }
}

#[test]
fn units_in_the_header_are_converted() {
    for text in [
        "start_ms,azimuth_rad,elevation_deg\n0,0.5236,0\n1500,-0.79412,10\n",
        "startTime [µs],Azimuth (°),Elevation in radians\n0,30,0\n1500000,-45.5,0.17453\n",
        "time,azimuth (-180 to 180),elevation\nmin,°,mrad\n0,30,0\n0.025,-45.5,174.53\n",
    ] {
        assert_same_as_clean(text);
    }
}

#[test]
fn a_column_that_is_not_understood_is_named() {
    for name in [
        "colatitude",
        "Inclination",
        "theta",
        "phi_deg",
        "polar elevation",
        "tilt",
        "elevation (m)",
        "elevation_grad",
        "elevation (0.1 deg)",
        "elevation_error",
        "sin_elevation",
    ] {
        let messages = [
            refusal(&format!("start,azimuth,{name}\n0,30,40")),
            labels::parse(&format!("frame,class,azimuth,{name}\n0,0,30,40")).unwrap_err().to_string(),
            parse_rotations(&format!("time,yaw,{name}\n0,30,40")).unwrap_err().to_string(),
        ];
        for message in messages {
            assert!(message.contains(&format!("`{name}`")), "{name}: {message}");
        }
    }
}

#[test]
fn an_error_cell_is_named_in_any_column() {
    for error in
        ["#REF!", "#N/A", "#DIV/0!", "#NAME?", "Err:502", "#BEZUG!", "#NV", "#¡VALOR!", "#Н/Д", "####"]
    {
        for row in [format!("{error},4,30,0"), format!("3,4,{error},0"), format!("3,4,30,{error}")] {
            for text in [format!("\r\n{row}\r\n5,6,0,0"), format!("0,1,0,0\n{row}")] {
                let messages = [
                    refusal(&text),
                    labels::parse(&text).unwrap_err().to_string(),
                    parse_rotations(&text).unwrap_err().to_string(),
                ];
                for message in messages {
                    assert!(message.contains(&format!("line 2: `{error}`")), "{text}: {message}");
                }
            }
        }
    }
}

#[test]
fn nothing_is_lost_or_guessed() {
    for (text, cause) in [
        ("#REF!,#REF!,#REF!\n1,30,0", "line 1: `#REF!`"),
        ("start,az,el,note\n0,30,0,\"\n1,40,0,\"\n2,50,0,", "line 2: a quotation mark"),
        ("take,start,az,el\none,0,30,0\n#2,1,40,0", "line 3: it could be a comment"),
        ("start_ms,az,el\n0,30,0\n\"1,500\",40,0", "`1,500` could mark thousands"),
        ("start,az,el\n0,30,0\n\n1,5,40,0", "line 4: it has 4 fields"),
        ("start,az,el\r0,30,0\r1,40,", "line 3: it has no value for `el`"),
        ("start,az,el,note\n1,5,40,0,door", "line 2: it has 5 fields"),
        ("start_ms;az;el\n0;30,5;0\n1.500;40;0", "line 3: `1.500` could mark thousands"),
        ("0,1,30,\n1,2,40,", "fourth column is empty"),
        ("0,1,30,0\n1,2,30,up\n2,3,30,up", "line 2: `up`"),
        ("start,az,el\n0,30,up", "`up` is not a number"),
        ("start,az,tilt\n0,30,10°", "`tilt`"),
        ("start,duration,az,el\n0,1,30,0", "`duration`"),
        ("start,az,azimuth,el\n0,1,30,0", "`az` and `azimuth`"),
        ("0,30,0\nTotal", "line 2: `Total`"),
        ("00:01,2,30,0", "`00:01` is not a number"),
        ("PK\u{3}\u{4}\0\0", "not plain text"),
    ] {
        let message = refusal(text);
        assert!(message.contains(cause), "{text}: {message}");
    }
}
