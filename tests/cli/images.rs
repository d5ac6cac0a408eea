//! Images other than the built-in one.

use crate::world::{World, assert_has};

/// Makes `$1` a root with a static busybox in it, and no C library.
pub const BUSYBOX_ROOT: &str = r#"busybox_root() {
    mkdir -p "$1/bin" "$1/etc"; cp "$(command -v busybox)" "$1/bin"
    for name in sh cat ls touch rm sleep true; do ln -s busybox "$1/bin/$name"; done
};"#;

#[test]
fn a_staged_image_boots_and_is_never_changed() {
    let w = World::new();
    w.ok(&format!(
        r#"{BUSYBOX_ROOT} mkdir -p ~/.dabs/images/tiny; cd ~/.dabs/images/tiny; busybox_root rootfs
           ln -s ~/victim rootfs/etc/resolv.conf; echo '{{"env": ["FROM=image", "BOTH=image"]}}' >image.json"#
    ));
    w.write(
        "dabs.yaml",
        "recipes:\n  r: {image: tiny, env: {BOTH: recipe}, sources: [{worktree: ., path: /work}]}",
    );
    let script = "git dabs up r -- sh -ec 'echo $FROM $BOTH ${DABS_NAME%-*}; cat a /etc/resolv.conf; touch /new; rm /bin/ls'";
    assert_eq!(w.ok(script), "image recipe tiny\none\nnameserver 10.0.2.3");
    assert_eq!(
        w.ok("git dabs up r -- ls / | xargs; ls ~/.dabs/images/tiny/rootfs ~ | grep -v : | xargs"),
        "bin dev etc proc root run tmp work\nmyproj bin etc"
    );
}

#[test]
fn a_staged_shell_replaces_the_built_in_one() {
    let w = World::new();
    w.ok(&format!("{BUSYBOX_ROOT} busybox_root ~/.dabs/images/shell/rootfs"));
    assert_has(
        &w.exits(127, "git dabs up -- git status").stderr,
        &["`git` is not in the box", "stands in for the built-in"],
    );
}
