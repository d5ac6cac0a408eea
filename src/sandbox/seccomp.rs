//! The system calls that a box may not make, or that do nothing there.

use std::collections::BTreeMap;

use anyhow::Result;
use nix::libc;
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
};

/// The filters in the form that bubblewrap loads, one for each answer that a call can get.
pub fn programs() -> Result<[Vec<u8>; 3]> {
    Ok([compile(refused()?, libc::EPERM)?, compile(absent(), libc::ENOSYS)?, compile(ignored(), 0)?])
}

/// Calls by number. An empty list of rules matches every use.
type Calls = BTreeMap<i64, Vec<SeccompRule>>;

fn refused() -> Result<Calls> {
    let argument =
        |index, op: SeccompCmpOp, value| SeccompCondition::new(index, SeccompCmpArgLen::Dword, op, value);
    let new_user = libc::CLONE_NEWUSER as u64;
    let makes_user_namespace = SeccompRule::new(vec![argument(0, MaskedEq(new_user), new_user)?])?;
    // These two type into a terminal.
    let request = |code| SeccompRule::new(vec![argument(1, Eq, code)?]);
    let types = vec![request(libc::TIOCSTI as _)?, request(libc::TIOCLINUX as _)?];
    // A network namespace does not contain the other families: vsock reaches the hypervisor.
    let families = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    let other_family =
        families.map(|family| argument(0, Ne, family as u64)).into_iter().collect::<Result<_, _>>()?;

    // Keyrings belong to the host's user, and the rest are wide doors into the kernel.
    let mut calls = always(&[
        libc::SYS_add_key,
        libc::SYS_keyctl,
        libc::SYS_request_key,
        libc::SYS_bpf,
        libc::SYS_perf_event_open,
        libc::SYS_syslog,
        libc::SYS_userfaultfd,
    ]);
    calls.insert(libc::SYS_clone, vec![makes_user_namespace.clone()]);
    calls.insert(libc::SYS_unshare, vec![makes_user_namespace]);
    calls.insert(libc::SYS_socket, vec![SeccompRule::new(other_family)?]);
    #[cfg(target_arch = "x86_64")]
    calls.insert(x32::IOCTL, types.clone());
    calls.insert(libc::SYS_ioctl, types);
    Ok(calls)
}

/// A filter cannot see what these are asked to do. Programs fall back to calls where it can.
fn absent() -> Calls {
    always(&[libc::SYS_clone3, libc::SYS_io_uring_setup])
}

/// A box has one user, and `tar` and `dpkg` stop if they cannot give a file away.
fn ignored() -> Calls {
    always(&[
        libc::SYS_fchown,
        libc::SYS_fchownat,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lchown,
    ])
}

fn always(numbers: &[i64]) -> Calls {
    numbers.iter().map(|&number| (number, Vec::new())).collect()
}

/// The x32 ABI passes for x86-64 in a filter, but numbers its calls differently.
#[cfg(target_arch = "x86_64")]
mod x32 {
    pub const BIT: i64 = 0x4000_0000;
    pub const IOCTL: i64 = BIT | 514;
}

fn compile(calls: Calls, errno: i32) -> Result<Vec<u8>> {
    #[cfg(target_arch = "x86_64")]
    let calls =
        calls.into_iter().flat_map(|(n, rules)| [(n | x32::BIT, rules.clone()), (n, rules)]).collect();
    let answer = SeccompAction::Errno(errno.try_into()?);
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, answer, std::env::consts::ARCH.try_into()?)?;
    let encode = |op: &seccompiler::sock_filter| {
        [&op.code.to_ne_bytes()[..], &[op.jt, op.jf], &op.k.to_ne_bytes()].concat()
    };
    Ok(BpfProgram::try_from(filter)?.iter().flat_map(encode).collect())
}
