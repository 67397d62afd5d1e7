//! `import`, on what PyTorch saves.

use crate::common::{Folder, stored};

#[test]
fn a_lightning_checkpoint_is_imported_and_its_class_names_stay_text() {
    let folder = Folder::new();
    folder.write("salsa.ckpt", stored("lightning.ckpt"));
    folder.hiss("array.wav", 4, 24_000, 24_000);
    folder.hiss("three.wav", 3, 24_000, 24_000);
    folder.run("features salsa-lite array.wav --out array.h5 --scaler scaler.h5");
    folder.run("features salsa-lite three.wav --out three.h5 --scaler three-scaler.h5");
    folder.run("import salsa.ckpt --scaler scaler.h5 --out model");
    assert_eq!(folder.json("info model")["classes"][11], "11");
    folder.refuses("import salsa.ckpt --scaler scaler.h5 --out model", "--force");
    folder.refuses(
        "import salsa.ckpt --scaler three-scaler.h5 --out other",
        "for 4 microphones, but the features have 3",
    );
    folder.refuses("import salsa.ckpt --scaler array.h5 --out other", "no dataset `mean`");
    folder.refuses("import array.wav --scaler scaler.h5 --out other", "PyTorch zip checkpoint");
    folder.refuses("locate array.wav --model model --fusion paper", "derivative head");

    folder.run("import salsa.ckpt --scaler scaler.h5 --out model --force --classes =1+1,<b>\"$x$,c,d,e,f,g,h,i,j,k,l");
    let rows = folder.run("locate array.wav --model model --threshold 0 --plot plot.svg");
    assert!(rows.contains(",'=1+1,"), "{rows}");
    assert!(rows.contains(",\"<b>\"\"$x$\","), "{rows}");
    let plot = String::from_utf8(folder.read("plot.svg")).unwrap();
    assert!(plot.contains("&lt;b&gt;"));
    assert!(plot.contains("$x$"));
}

#[test]
fn another_way_of_saving_gives_the_same_weights_and_its_settings_must_be_given() {
    let folder = Folder::new();
    folder.write("plain.ckpt", stored("lightning.ckpt"));
    // The same weights with channels last, under `model_state_dict` and `module.`, beside `freq_pool: max`.
    folder.write("wrapped.ckpt", stored("channels-last.ckpt"));
    folder.hiss("array.wav", 4, 24_000, 24_000);
    folder.run("features salsa-lite array.wav --out array.h5 --scaler scaler.h5");
    let import = |options: &str| format!("import --scaler scaler.h5 --force --out model {options}");
    let rows = |options: &str| {
        folder.run(&import(options));
        folder.run("locate array.wav --model model --threshold 0")
    };
    assert!(folder.notes(&import("plain.ckpt")).contains("`avg` for --freq-pool"));
    folder.refuses(&import("wrapped.ckpt"), "--freq-pool");
    let published = rows("plain.ckpt");
    assert_eq!(rows("wrapped.ckpt --freq-pool max"), rows("plain.ckpt --freq-pool max"));
    assert_ne!(rows("plain.ckpt --freq-pool max"), published);
    assert_ne!(rows("plain.ckpt --output-format accdoa"), published);
}
