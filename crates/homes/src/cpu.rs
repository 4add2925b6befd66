//! The CPUs that the VM runs on, and what others call them.

use anyhow::{Result, anyhow};
use std::{env, fmt, str::FromStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cpu {
    X86_64,
    Aarch64,
}

impl Cpu {
    const ALL: [Self; 2] = [Self::X86_64, Self::Aarch64];

    /// The one that this program was built for.
    pub fn host() -> Result<Self> {
        env::consts::ARCH.parse()
    }

    pub fn debian_name(self) -> &'static str {
        match self {
            Self::X86_64 => "amd64",
            Self::Aarch64 => "arm64",
        }
    }

    /// The version of the C library's oldest symbols.
    pub(crate) fn base_glibc(self) -> &'static str {
        match self {
            Self::X86_64 => "GLIBC_2.2.5",
            Self::Aarch64 => "GLIBC_2.17",
        }
    }
}

impl fmt::Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
        })
    }
}

impl FromStr for Cpu {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let cpu = Self::ALL.into_iter().find(|cpu| cpu.to_string() == text || cpu.debian_name() == text);
        cpu.ok_or_else(|| {
            let supported = Self::ALL.map(|cpu| cpu.to_string()).join(" and ");
            anyhow!("the CPU {text} is not supported (only {supported} are)")
        })
    }
}
