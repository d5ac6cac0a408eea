//! `egress: open`: slirp4netns gives the box a way out, and a fence keeps it off the host.

mod fence;

use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use nix::libc;

use super::spawn;
use crate::Problem;

/// Where a box finds DNS. slirp4netns passes queries on to the host's resolver.
pub const NAMESERVER: &str = "10.0.2.3";

const DO_WITHOUT: &str = "or boot with no network: `--egress none`";

pub struct Slirp(PathBuf);

impl Slirp {
    pub fn find() -> Result<Self> {
        match spawn::find_program("slirp4netns") {
            Some(program) => Ok(Self(program)),
            None => bail!(
                Problem::new("a box's network needs `slirp4netns`, which is not on PATH")
                    .hint("install it, as in `sudo apt install slirp4netns`")
                    .hint(DO_WITHOUT)
            ),
        }
    }

    /// Connects the network to which the routing socket `routes` belongs.
    pub fn attach(&self, routes: OwnedFd) -> Result<Link> {
        fence::raise(&routes)?;
        let network = related_namespace(&routes, SIOCGSKNS)?;
        let owner = related_namespace(&network, NS_GET_USERNS)?;
        let (mut ready, ready_writer) = io::pipe()?;
        let (exit, lifeline) = io::pipe()?;

        let mut command = Command::new(&self.0);
        command.args(["--configure", "--mtu=65520", "--disable-host-loopback", "--enable-seccomp"]);
        command.arg(format!("--ready-fd={}", ready_writer.as_raw_fd()));
        command.arg(format!("--exit-fd={}", exit.as_raw_fd()));
        command.arg(format!("--userns-path=/proc/self/fd/{}", owner.as_raw_fd()));
        command.args(["--netns-type=path", &format!("/proc/self/fd/{}", network.as_raw_fd()), "tap0"]);
        command.env_clear().stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        spawn::detach(&mut command, &[ready_writer.as_fd(), exit.as_fd(), owner.as_fd(), network.as_fd()]);
        let child = command.spawn().context("cannot start slirp4netns")?;
        drop(ready_writer);

        if ready.read(&mut [0])? == 0 {
            bail!(explain(&String::from_utf8_lossy(&child.wait_with_output()?.stderr)));
        }
        Ok(Link { routes, lifeline: lifeline.into() })
    }
}

fn explain(said: &str) -> Problem {
    let cause = said.lines().find(|line| !line.starts_with("WARNING")).unwrap_or("it gave no reason");
    let problem = Problem::new(format!("slirp4netns could not give the box a network: {cause}"));
    if said.contains("/dev/net/tun") {
        problem.hint("/dev/net/tun must be open to you, as in `sudo chmod 666 /dev/net/tun`").hint(DO_WITHOUT)
    } else {
        problem.hint(DO_WITHOUT)
    }
}

/// A box's way out. It closes when the last copy of this is dropped.
pub struct Link {
    routes: OwnedFd,
    lifeline: OwnedFd,
}

impl Link {
    pub fn descriptors(&self) -> [BorrowedFd<'_>; 2] {
        [self.routes.as_fd(), self.lifeline.as_fd()]
    }

    pub fn from_descriptors([routes, lifeline]: [OwnedFd; 2]) -> Self {
        Self { routes, lifeline }
    }

    /// Keeps the link for the life of this process, and fences off each address that the host gains.
    /// If that ever fails, the box loses its network.
    pub fn maintain(self) {
        std::thread::spawn(move || {
            let link = self;
            fence::follow_host(&link.routes)
        });
    }
}

/// The network namespace of a socket.
const SIOCGSKNS: libc::Ioctl = 0x894c;
/// The user namespace that owns a namespace.
const NS_GET_USERNS: libc::Ioctl = 0xb701;

fn related_namespace(of: &OwnedFd, request: libc::Ioctl) -> Result<OwnedFd> {
    // SAFETY: both requests take no argument.
    let fd = nix::errno::Errno::result(unsafe { libc::ioctl(of.as_raw_fd(), request) });
    let fd = fd.context("cannot open the box's network namespace")?;
    // SAFETY: both return a new descriptor that nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}
