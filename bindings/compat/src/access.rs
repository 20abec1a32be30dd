//! The modes of opening a series.

/// How a series is opened. Iterations can be taken in any order in all modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Access {
    /// Reads the iterations that exist when the series is opened.
    ReadOnly,
    /// The same.
    ReadLinear,
    /// Reads the stored iterations, which cannot change, and adds new ones.
    ReadWrite,
    /// With `%T`, replaces the iterations that it writes and leaves other files alone. A single file is replaced
    /// once the new one has an iteration, or is closed.
    Create,
    /// As `Create`, for callers that go on by [`Handle::write_iteration`](crate::Handle::write_iteration).
    CreateLinear,
    /// Adds iterations, and refuses those that exist. A missing series is created.
    Append,
    /// As `Append`, likewise.
    AppendLinear,
}

impl Access {
    /// All modes, each at the position of its number.
    pub const ALL: [Self; 7] = [
        Self::ReadOnly,
        Self::ReadLinear,
        Self::ReadWrite,
        Self::Create,
        Self::CreateLinear,
        Self::Append,
        Self::AppendLinear,
    ];

    /// Whether nothing can be written.
    pub fn is_read_only(self) -> bool {
        matches!(self, Self::ReadOnly | Self::ReadLinear)
    }

    pub(crate) fn creates(self) -> bool {
        matches!(self, Self::Create | Self::CreateLinear)
    }
}
