//! Pipes in front of the files that output is redirected to, as under a real launcher. Given the file itself, Fortran
//! would hold its output back, and a script that opens /dev/stderr would empty it.

use std::fs::File;
use std::io::{self, PipeWriter};
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;
use std::thread::{self, JoinHandle};

/// Dropping it waits until every process has closed the pipes, and all that they wrote is out.
#[derive(Default)]
pub struct Relays {
    /// By device and inode: two streams into one file share a pipe, and so keep their order.
    pipes: Vec<((u64, u64), PipeWriter)>,
    threads: Vec<JoinHandle<io::Result<u64>>>,
}

impl Relays {
    pub fn leading_to(&mut self, stream: BorrowedFd) -> io::Result<Stdio> {
        let mut file = File::from(stream.try_clone_to_owned()?);
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Ok(file.into());
        }
        let key = (metadata.dev(), metadata.ino());
        if let Some((_, pipe)) = self.pipes.iter().find(|(known, _)| *known == key) {
            return Ok(pipe.try_clone()?.into());
        }
        let (mut reader, writer) = io::pipe()?;
        self.pipes.push((key, writer.try_clone()?));
        self.threads.push(thread::Builder::new().spawn(move || io::copy(&mut reader, &mut file))?);
        Ok(writer.into())
    }
}

impl Drop for Relays {
    fn drop(&mut self) {
        self.pipes.clear();
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}
