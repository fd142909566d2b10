//! A record: a head, then words and byte strings in an order that its kind fixes.

const ABSENT: u32 = u32::MAX;

/// What a record says. Each lists its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u16)]
pub enum Kind {
    /// A library is in use: its name, the target's name, the real file's path.
    Library,
    /// A function gets a number: that, its library's name, its name.
    Function,
    /// Code is mapped: the base, start and end addresses, the file's path.
    Object,
    /// A call begins: the function's number, the return address, the return addresses further up
    /// (if any), each word of the arguments, and each input that they point to.
    Enter,
    /// The call ends: both words of the result, the text that it points to, and each output.
    Leave,
    /// The running call loads code: a number for it, and the image as the rest of the record.
    Image,
    /// A handle stands for code: the handle, the image's number or 0, the kernel's name if it is one.
    Handle,
    /// A warning or an error from our libraries: its text.
    Message,
    /// The process has begun to exit.
    Exit,
}

const KINDS: [Kind; 9] = {
    use Kind::*;
    [Library, Function, Object, Enter, Leave, Image, Handle, Message, Exit]
};

/// What every record has.
#[derive(Clone, Copy, Debug)]
pub struct Head {
    /// What it says.
    pub kind: Kind,
    /// How many traced calls enclose the call, or the event.
    pub depth: u16,
    /// The thread's ID.
    pub thread: u32,
    /// A reading of [`now`](crate::process::now).
    pub time: u64,
}

/// A record in the making. One builder serves for many, so that none allocates.
#[derive(Default)]
pub struct Builder(Vec<u8>);

impl Builder {
    /// Begins a new record.
    #[inline]
    pub fn begin(&mut self, head: Head) -> &mut Self {
        self.0.clear();
        // The size comes later.
        self.0.extend_from_slice(&[0; 4]);
        self.0.extend_from_slice(&(head.kind as u16).to_ne_bytes());
        self.0.extend_from_slice(&head.depth.to_ne_bytes());
        self.0.extend_from_slice(&head.thread.to_ne_bytes());
        self.word(head.time)
    }

    /// Adds a word.
    #[inline]
    pub fn word(&mut self, word: u64) -> &mut Self {
        self.0.extend_from_slice(&word.to_ne_bytes());
        self
    }

    /// Adds a byte string, or the fact that there is none.
    #[inline]
    pub fn bytes<'a>(&mut self, bytes: impl Into<Option<&'a [u8]>>) -> &mut Self {
        match bytes.into() {
            None => self.0.extend_from_slice(&ABSENT.to_ne_bytes()),
            Some(bytes) => {
                self.0.extend_from_slice(&(bytes.len() as u32).to_ne_bytes());
                self.0.extend_from_slice(bytes);
            }
        }
        self
    }

    /// The record, which `rest` more bytes are to follow. `None` if that makes it 4 GiB or more.
    #[inline]
    pub fn finish(&mut self, rest: usize) -> Option<&[u8]> {
        let size = u32::try_from(self.0.len() + rest).ok()?;
        self.0[..4].copy_from_slice(&size.to_ne_bytes());
        Some(&self.0)
    }
}

/// A record's fields, taken one by one. A field past the end reads as zero or as absent.
#[derive(Clone, Copy)]
pub struct Record<'a>(pub &'a [u8]);

impl<'a> Record<'a> {
    /// Takes the first record off `stream`, if all of it is there.
    pub fn take(stream: &mut &'a [u8]) -> Option<(Head, Self)> {
        let size = u32::from_ne_bytes(*stream.first_chunk()?) as usize;
        let (record, rest) = stream.split_at_checked(size)?;
        let mut fields = Self(record.get(4..)?);
        let head = Head {
            kind: *KINDS.get(usize::from(u16::from_ne_bytes(fields.array())))?,
            depth: u16::from_ne_bytes(fields.array()),
            thread: u32::from_ne_bytes(fields.array()),
            time: fields.word(),
        };
        *stream = rest;
        Some((head, fields))
    }

    /// The next `length` bytes, or as many as are left.
    #[inline]
    pub fn raw(&mut self, length: usize) -> &'a [u8] {
        let (bytes, rest) = self.0.split_at(length.min(self.0.len()));
        self.0 = rest;
        bytes
    }

    fn array<const N: usize>(&mut self) -> [u8; N] {
        self.raw(N).try_into().unwrap_or([0; N])
    }

    /// The next word.
    #[inline]
    pub fn word(&mut self) -> u64 {
        u64::from_ne_bytes(self.array())
    }

    /// The next byte string.
    #[inline]
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = u32::from_ne_bytes(self.raw(4).try_into().ok()?);
        (length != ABSENT).then(|| self.raw(length as usize))
    }

    /// The next byte string, as text.
    pub fn text(&mut self) -> String {
        String::from_utf8_lossy(self.bytes().unwrap_or_default()).into_owned()
    }
}
