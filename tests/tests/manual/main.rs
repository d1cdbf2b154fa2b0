//! The manual's commands, rules and links work, and so do the examples in the help. CONTRIBUTING.md has the convention.

#![allow(clippy::unwrap_used, reason = "a test's set-up fails by panicking")]

mod commands;
mod pages;
mod rules;

use crate::pages::{Page, pages};

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        for link in page.links().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            if !path.exists() || !(anchor.is_empty() || Page::read(path).anchors().any(|found| found == anchor)) {
                broken.push(format!("{page}: {link}"));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
