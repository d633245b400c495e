//! A child process that cannot outlive its owner's scope.

use std::{
    fs,
    process::{Child, Command},
};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};

/// A command that runs, and can be killed and run again.
pub struct Process {
    command: Command,
    child: Option<Child>,
    /// The signal that ends it when it is dropped.
    stop: Signal,
}

impl Process {
    pub fn start(command: Command) -> Result<Self> {
        Self::start_with(command, Signal::KILL)
    }

    pub(crate) fn start_with(command: Command, stop: Signal) -> Result<Self> {
        let mut process = Self { command, child: None, stop };
        process.revive()?;
        Ok(process)
    }

    /// Starts it again, unless it is running.
    pub fn revive(&mut self) -> Result<()> {
        if !self.is_running() {
            let child = self.command.spawn();
            self.child =
                Some(child.with_context(|| format!("starting {:?}", self.command.get_program()))?);
        }
        Ok(())
    }

    pub fn is_running(&mut self) -> bool {
        self.child.as_mut().is_some_and(|child| matches!(child.try_wait(), Ok(None)))
    }

    /// `kill -9`, of the process and its children, as in a crash.
    pub fn kill(&mut self) {
        if self.is_running()
            && let Some(child) = &self.child
        {
            // Stopped first, so that it neither reaps a child nor starts one.
            kill_process(Pid::from_child(child), Signal::STOP).ok();
            let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", child.id()));
            for pid in children.unwrap_or_default().split_whitespace() {
                if let Some(pid) = pid.parse().ok().and_then(Pid::from_raw) {
                    kill_process(pid, Signal::KILL).ok();
                }
            }
        }
        self.end(Signal::KILL);
    }

    fn end(&mut self, signal: Signal) {
        if self.is_running()
            && let Some(mut child) = self.child.take()
        {
            kill_process(Pid::from_child(&child), signal).ok();
            child.wait().ok();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end(self.stop);
    }
}
