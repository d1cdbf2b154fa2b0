//! jq expressions that remove nothing, or too much.

use super::super::{
    finding::{Report, shown},
    node::Text,
};
use crate::{ignore::JqError, matcher::Matcher};

/// Reports what is wrong with an expression, given why it does not compile if it does not.
pub(in crate::config) fn jq(text: &Text, error: Option<&JqError>, _: &Matcher, report: &mut Report) {
    if let Some(error) = error {
        report.error(text.line, "jq-syntax", format!("{} does not compile: {error}", shown(&text.value)));
    } else if report.thorough && text.value.contains("to_entries") {
        report.error(text.line, "jq-not-a-path", format!("{} yields no path", shown(&text.value)));
    }
}
