//! What a worker gives up before it reads any template. Each of the three kinds works without the other two.

use std::{fs, io};

use landlock::{ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetStatus, Scope};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use seccompiler::{SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompRule};
use serde::{Deserialize, Serialize};

/// Room for macros that call each other as deep as Python allows.
const STACK_BYTES: u64 = 32 << 20;

/// The pipe, memory, hash seeds, and ending. Any other call fails with `EPERM`.
const SYSTEM_CALLS: [libc::c_long; 18] = [
    libc::SYS_read,
    libc::SYS_write,
    libc::SYS_recvfrom,
    libc::SYS_sendto,
    libc::SYS_brk,
    libc::SYS_mmap,
    libc::SYS_mremap,
    libc::SYS_munmap,
    libc::SYS_mprotect,
    libc::SYS_madvise,
    libc::SYS_futex,
    libc::SYS_getrandom,
    libc::SYS_getpid,
    libc::SYS_gettid,
    libc::SYS_rt_sigprocmask,
    libc::SYS_restart_syscall,
    libc::SYS_exit,
    libc::SYS_exit_group,
];

/// Which kinds the kernel gave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Confinement {
    pub rlimits: bool,
    pub landlock: bool,
    pub seccomp: bool,
}

impl Confinement {
    /// Confines the calling thread for good. The order matters: each step forbids what the one before it needs.
    pub fn enter(memory_bytes: u64) -> Self {
        let start_bytes = Memory::of("self").map(|memory| memory.mapped);
        Self {
            landlock: deny_files_and_ports(),
            rlimits: start_bytes.is_ok_and(|start| limit_resources(start + memory_bytes)),
            seccomp: filter_system_calls(),
        }
    }
}

/// Of a process, in bytes.
pub(super) struct Memory {
    pub mapped: u64,
    /// Resident, and not part of a file such as the program.
    pub own: u64,
}

impl Memory {
    pub fn of(process: impl std::fmt::Display) -> io::Result<Self> {
        let text = fs::read_to_string(format!("/proc/{process}/statm"))?;
        // SAFETY: `sysconf` only reads a constant of the system.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
        let pages: Vec<u64> = text.split(' ').map_while(|count| count.parse().ok()).collect();
        let [mapped, resident, shared, ..] = pages[..] else { return Err(io::ErrorKind::InvalidData.into()) };
        Ok(Self { mapped: mapped * page, own: resident.saturating_sub(shared) * page })
    }
}

/// A Landlock rule set that allows nothing. An older kernel enforces the part that it knows.
pub fn deny_files_and_ports() -> bool {
    let abi = ABI::V6;
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(abi))
        .and_then(|rules| rules.handle_access(AccessNet::from_all(abi)))
        .and_then(|rules| rules.scope(Scope::from_all(abi)))
        .and_then(|rules| rules.create()?.restrict_self());
    status.is_ok_and(|status| status.ruleset != RulesetStatus::NotEnforced)
}

pub fn limit_resources(address_space_bytes: u64) -> bool {
    let limits = [
        (Resource::As, address_space_bytes),
        (Resource::Stack, STACK_BYTES),
        (Resource::Core, 0),
        (Resource::Fsize, 0),
        (Resource::Nofile, 0),
        (Resource::Nproc, 0),
    ];
    let set = limits.map(|(resource, wanted)| {
        let most = Some(wanted.min(getrlimit(resource).maximum.unwrap_or(u64::MAX)));
        setrlimit(resource, Rlimit { current: most, maximum: most }).is_ok()
    });
    !set.contains(&false)
}

pub fn filter_system_calls() -> bool {
    let apply = || -> seccompiler::Result<()> {
        // `abort` signals its own process.
        let own = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, std::process::id().into())?;
        let abort = (libc::SYS_tgkill, vec![SeccompRule::new(vec![own])?]);
        let allowed = SYSTEM_CALLS.into_iter().map(|call| (call, Vec::new())).chain([abort]).collect();
        let refuse = SeccompAction::Errno(libc::EPERM as u32);
        let filter = SeccompFilter::new(allowed, refuse, SeccompAction::Allow, std::env::consts::ARCH.try_into()?)?;
        seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
    };
    apply().is_ok()
}
