//! Where a box may connect.

mod groups;
mod record;
mod rule;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use groups::{GROUPS, Group};
pub use record::EgressRecord;
pub use rule::{Host, Rule};

use self::rule::Pattern;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Egress {
    /// Anywhere but the host itself.
    Open,
    None,
    Allow(Vec<Rule>),
    Deny(Vec<Rule>),
}

impl Egress {
    pub fn has_proxy(&self) -> bool {
        matches!(self, Self::Allow(_) | Self::Deny(_))
    }

    pub fn permits(&self, host: &Host, port: u16) -> bool {
        let wanted = Pattern::exactly(host, port);
        match self {
            Self::Open => true,
            Self::None => false,
            Self::Allow(rules) => patterns(rules).any(|pattern| pattern.covers(&wanted)),
            Self::Deny(rules) => !patterns(rules).any(|pattern| pattern.covers(&wanted)),
        }
    }

    /// Whether a name is denied on `port`. Nobody can tell which names a bare address has.
    pub fn denies_names(&self, port: u16) -> bool {
        matches!(self, Self::Deny(rules) if patterns(rules).any(|pattern| pattern.names_on(port)))
    }

    /// Whether this may reach anything that `other` may not.
    pub fn is_wider_than(&self, other: &Self) -> bool {
        let exceeds =
            |these, those| patterns(these).any(|this| !patterns(those).any(|that| that.covers(this)));
        match (self, other) {
            (Self::None, _) | (_, Self::Open) => false,
            (Self::Open, _) | (Self::Deny(_), Self::None | Self::Allow(_)) => true,
            (Self::Allow(allowed), Self::None) => !allowed.is_empty(),
            (Self::Allow(allowed), Self::Allow(before)) => exceeds(allowed, before),
            (Self::Deny(denied), Self::Deny(before)) => exceeds(before, denied),
            (Self::Allow(allowed), Self::Deny(denied)) => {
                patterns(allowed).any(|this| patterns(denied).any(|that| this.may_overlap(that)))
            }
        }
    }

    /// With more hosts to allow. Without a list they become one; a `deny` list has no place for them.
    pub fn allowing(self, more: &[Rule]) -> Option<Self> {
        match self {
            _ if more.is_empty() => Some(self),
            Self::Open | Self::None => Some(Self::Allow(more.into())),
            Self::Allow(rules) => Some(Self::Allow([&rules, more].concat())),
            Self::Deny(_) => None,
        }
    }
}

fn patterns(rules: &[Rule]) -> impl Iterator<Item = &Pattern> {
    rules.iter().flat_map(Rule::patterns)
}

impl fmt::Display for Egress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |rules: &[Rule]| rules.iter().map(Rule::to_string).collect::<Vec<_>>().join(", ");
        match self {
            Self::Open | Self::None => self.serialize(f),
            Self::Allow(rules) => write!(f, "only [{}]", list(rules)),
            Self::Deny(rules) => write!(f, "all but [{}]", list(rules)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(list: &str) -> Vec<Rule> {
        list.split_whitespace().map(|rule| rule.parse().expect("a rule")).collect()
    }

    #[test]
    fn a_rule_covers_every_spelling_of_its_hosts_and_no_others() {
        for (rule, covered, others) in [
            ("X.com.", "x.com X.COM x.com. a.b.x.com", "ax.com x.com.evil.org com"),
            ("*.x.com", "a.x.com", "x.com"),
            ("x.com:443", "x.com", ""),
            ("x.com:80", "", "x.com"),
            ("*", "x.com 1.2.3.4 [::2]", ""),
            ("1.2.3.4", "1.2.3.4 0x01020304 16909060 1.2.3.4. [::ffff:1.2.3.4]", "1.2.3.5"),
            ("[2001:db8::1]:443", "[2001:DB8:0::1]", "[2001:db8::2]"),
            ("bücher.example", "xn--bcher-kva.example", ""),
            ("@crates", "index.crates.io", "github.com"),
        ] {
            let permits =
                |host: &str| Egress::Allow(rules(rule)).permits(&host.parse().expect("a host"), 443);
            assert!(
                covered.split_whitespace().all(permits) && !others.split_whitespace().any(permits),
                "{rule}"
            );
        }
        for bad in [
            "",
            ".",
            "a..b",
            "https://x.com",
            "x.com/path",
            "a*.com",
            "x.com:0",
            "x.com:http",
            "*.1.2.3.4",
            "@none",
            "a;b",
        ] {
            assert!(bad.parse::<Rule>().is_err(), "{bad}");
        }
        assert!(GROUPS.iter().all(|group| rules(group.name)[0].patterns().len() == group.hosts.len()));
    }

    #[test]
    fn wider_means_that_something_new_can_be_reached() {
        let (allow, deny) = (|list| Egress::Allow(rules(list)), |list| Egress::Deny(rules(list)));
        for (wide, narrow) in [
            (allow("x.com"), allow("*.x.com")),
            (allow("x.com"), allow("x.com:443 a.x.com")),
            (allow("@crates @npm"), allow("static.crates.io")),
            (allow("x.com"), Egress::None),
            (deny("a.x.com"), deny("x.com")),
            (deny("x.com"), allow("y.com")),
            (Egress::Open, allow("*")),
        ] {
            assert!(
                wide.is_wider_than(&narrow) && !narrow.is_wider_than(&wide) && !wide.is_wider_than(&wide),
                "{wide}"
            );
        }
        assert!(
            allow("a.x.com:1").is_wider_than(&deny("x.com"))
                && allow("x.com:1").is_wider_than(&deny("a.x.com"))
        );
    }
}
