//! What a confined process can still do. No template can make a system call, so this program stands in for a worker
//! that has been taken over: it starts a copy of itself, which confines itself as a worker does and then tries.

use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use promptd::sandbox::confine::{self, Confinement};

const ATTEMPTS: [&str; 7] = [
    "read a file",
    "list the folder",
    "write a file",
    "connect",
    "read the environment",
    "start a child",
    "take memory",
];
/// The exit code of a copy whose kernel lacks that kind of confinement. Lower bits stand for `ATTEMPTS`.
const NOT_GIVEN: i32 = 1 << ATTEMPTS.len();

fn attempt(kind: &str, data: &Path, server: &str) -> i32 {
    let environment = format!("/proc/{}/environ", std::os::unix::process::parent_id());
    let is_given = match kind {
        "none" => true,
        "landlock" => confine::deny_files_and_ports(),
        "seccomp" => confine::filter_system_calls(),
        _ => matches!(Confinement::enter(64 << 20), Confinement { rlimits: true, seccomp: true, .. }),
    };
    if !is_given {
        return NOT_GIVEN;
    }
    let succeeded = [
        fs::read(data.join("admin.token")).is_ok(),
        fs::read_dir(data).is_ok(),
        fs::write(data.join("new"), "").is_ok(),
        TcpStream::connect(server).is_ok(),
        fs::read(environment).is_ok(),
        Command::new("/bin/true").status().is_ok(),
        std::hint::black_box(Vec::<u8>::new()).try_reserve(512 << 20).is_ok(),
    ];
    succeeded.iter().enumerate().map(|(bit, succeeded)| i32::from(*succeeded) << bit).sum()
}

/// The attempts that succeed under one kind of confinement, if the kernel has it.
fn possible_under(kind: &str) -> Option<Vec<&'static str>> {
    let data = tempfile::tempdir().unwrap();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    fs::write(data.path().join("admin.token"), "secret").unwrap();
    let status = Command::new(env::current_exe().unwrap())
        .args(["--exact", "a_confined_process_reaches_nothing"])
        .envs([("CONFINE", kind), ("SERVER", &server.local_addr().unwrap().to_string())])
        .env("DATA", data.path())
        .stdout(Stdio::null())
        .status();
    let code = status.unwrap().code().expect("the copy exits by itself");
    let possible = ATTEMPTS.into_iter().enumerate().filter(|(bit, _)| code & (1 << bit) != 0);
    (code != NOT_GIVEN).then(|| possible.map(|(_, name)| name).collect())
}

#[test]
fn a_confined_process_reaches_nothing() {
    if let [Ok(kind), Ok(data), Ok(server)] = ["CONFINE", "DATA", "SERVER"].map(env::var) {
        std::process::exit(attempt(&kind, Path::new(&data), &server));
    }
    assert_eq!(possible_under("none"), Some(ATTEMPTS.to_vec()));
    assert_eq!(possible_under("all"), Some(Vec::new()));
}

#[test]
fn seccomp_alone_leaves_only_memory() {
    assert_eq!(possible_under("seccomp"), Some(vec!["take memory"]));
}

#[test]
fn landlock_alone_closes_all_files_exactly_where_it_is_reported() {
    // SAFETY: with these arguments the call only gives Landlock's version.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, 1_usize) };
    let expected = match version {
        ..=0 => None,
        1..=3 => Some(vec!["connect", "take memory"]),
        _ => Some(vec!["take memory"]),
    };
    assert_eq!(possible_under("landlock"), expected);
}
