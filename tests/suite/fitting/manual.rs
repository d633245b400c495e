//! The manual's links, which must lead somewhere both in the repository and in rustdoc.

use std::{fs, path::Path};

/// The anchors of a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let headings = page
        .lines()
        .filter(|line| line.starts_with("##"))
        .map(|it| it.trim_start_matches(['#', ' ']));
    let anchor = |it: &str| {
        it.to_lowercase()
            .replace(' ', "-")
            .replace(|it: char| !it.is_alphanumeric() && it != '-', "")
    };
    headings.map(anchor).collect()
}

#[test]
fn each_link_is_defined_twice_and_leads_to_a_heading() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let read = |path: &str| fs::read_to_string(root.join(path)).unwrap();
    let (for_rustdoc, mut links) = (read("src/manual/links.md"), 0);
    for file in fs::read_dir(root.join("docs")).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        let Some(name) = name.strip_suffix(".md") else { continue };
        let page = read(&format!("docs/{name}.md"));
        for target in page.split("](").skip(1).filter_map(|it| it.split(')').next()) {
            let is_here =
                target.strip_prefix('#').is_some_and(|it| anchors(&page).contains(&it.into()));
            assert!(is_here || target.starts_with("https:"), "{name} links to {target}");
        }
        for label in page.split("][").skip(1).filter_map(|it| it.split(']').next()) {
            let (other, anchor) = label.split_once('#').unwrap_or((label, ""));
            let anchors = anchors(&read(&format!("docs/{other}.md")));
            assert!(
                anchor.is_empty() || anchors.contains(&anchor.into()),
                "{name} links to {label}"
            );
            assert!(page.contains(&format!("\n[{label}]: {other}.md")), "{name} lacks {label}");
            assert!(for_rustdoc.contains(&format!("[{label}]: ")), "links.md lacks {label}");
            links += 1;
        }
    }
    assert!(links > 50);
}
