//! How the user has told git to show a diff.

use std::collections::BTreeMap;

use anyhow::Result;
use gix::bstr::ByteSlice;

use super::Repo;

pub struct Display {
    /// A shell line.
    pub pager: Option<String>,
    /// The escape code for each of git's `color.diff` slots; none when colour is off.
    pub colours: BTreeMap<&'static str, Vec<u8>>,
}

const SLOTS: [(&str, &str); 5] =
    [("meta", "1"), ("frag", "36"), ("old", "31"), ("new", "32"), ("commit", "33")];

impl Repo {
    pub fn display(&self, to_terminal: bool) -> Result<Display> {
        let config = self.config();
        let ask = |arguments: &[&str]| self.users_git(arguments).run();
        let automatic = to_terminal && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let mut colours = BTreeMap::new();
        if ask(&["config", "--get-colorbool", "color.diff", &automatic.to_string()])?.trim() == b"true" {
            for (slot, code) in SLOTS {
                let key = format!("color.diff.{slot}");
                let configured =
                    config.string(&key).map(|_| ask(&["config", "--get-color", &key])).transpose()?;
                colours.insert(slot, configured.unwrap_or_else(|| format!("\x1b[{code}m").into()));
            }
        }
        let pager = match (config.boolean("pager.diff"), config.string("pager.diff")) {
            _ if !to_terminal => None,
            (Some(false), _) => None,
            (None, Some(own)) if std::env::var_os("GIT_PAGER").is_none() => Some(own.to_string()),
            _ => Some(ask(&["var", "GIT_PAGER"])?.trim().to_str_lossy().into_owned()),
        };
        Ok(Display { pager: pager.filter(|pager| !["", "cat"].contains(&&**pager)), colours })
    }
}
