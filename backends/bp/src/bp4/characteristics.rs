//! A set of characteristics: what an index says about one block, or about one attribute's value.

use super::cursor::{Cursor, Fields};
use super::types::Type;
use crate::bytes::{Append, Malformed, Parsed};

const VALUE: u8 = 0;
const MIN: u8 = 1;
const MAX: u8 = 2;
const RECORD: u8 = 3;
const DIMENSIONS: u8 = 4;
const PAYLOAD: u8 = 6;
const FILE: u8 = 7;
const STEP: u8 = 8;
const OPERATOR: u8 = 11;
const BOUNDS: u8 = 12;

/// The count, shape and start along one axis.
pub(super) type Axis = [usize; 3];
const AXIS_LENGTH: usize = size_of::<Axis>();

#[derive(Clone, Copy, Default)]
pub(super) struct Characteristics<'a> {
    /// From 1.
    pub(super) step: u32,
    pub(super) file: u32,
    /// An [`Axis`] for each.
    pub(super) axes: &'a [u8],
    pub(super) value: Option<&'a [u8]>,
    pub(super) bounds: Option<[&'a [u8]; 2]>,
    /// The positions in the data file of the record, and of the values in it.
    pub(super) record: u64,
    pub(super) payload: Option<u64>,
    pub(super) operation: Option<Operation<'a>>,
}

#[derive(Clone, Copy)]
pub(super) struct Operation<'a> {
    pub(super) operator: &'a [u8],
    pub(super) raw_length: u64,
    pub(super) stored_length: u64,
}

/// What the value in a set is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Owner {
    /// One element.
    Variable,
    /// As many elements as its one axis counts.
    Attribute,
}

impl<'a> Characteristics<'a> {
    pub(super) fn axes(&self) -> impl ExactSizeIterator<Item = Axis> + use<'a> {
        crate::bytes::numbers(self.axes)
    }

    pub(super) fn parse(cursor: &mut Cursor<'a>, kind: Type, owner: Owner) -> Parsed<Self> {
        let count = cursor.number::<u8>()?;
        let (mut items, mut set, mut min) = (Cursor::new(cursor.counted::<u32>()?), Self::default(), None);
        let size = if let Type::Number(datatype) = kind { datatype.size() } else { 0 };
        for _ in 0..count {
            match items.number::<u8>()? {
                STEP => set.step = items.number()?,
                FILE => set.file = items.number()?,
                RECORD => set.record = items.number()?,
                PAYLOAD => set.payload = Some(items.number()?),
                DIMENSIONS => set.axes = axes(&mut items)?,
                VALUE => {
                    let listed =
                        set.axes().next().filter(|_| owner == Owner::Attribute && kind != Type::Text);
                    let count = listed.map_or(1, |[count, ..]| count);
                    set.value = Some(match kind {
                        Type::Number(_) => items.take(count.saturating_mul(size))?,
                        _ => items.span(|items| (0..count).try_for_each(|_| items.string().map(drop)))?,
                    });
                }
                MIN => min = Some(items.take(size)?),
                MAX => set.bounds = min.zip(Some(items.take(size)?)).map(Into::into),
                BOUNDS => {
                    let parts = usize::from(items.number::<u16>()?);
                    set.bounds = Some([items.take(size)?, items.take(size)?]);
                    if parts > 1 {
                        // How the block is divided, and the bounds of each part.
                        items.take(9 + 2 * set.axes().len() + 2 * size * parts)?;
                    }
                }
                OPERATOR => {
                    let operator = items.counted::<u8>()?;
                    items.number::<u8>()?;
                    axes(&mut items)?;
                    let [raw_length, stored_length] = Cursor::new(items.string()?).number::<[u64; 2]>()?;
                    set.operation = Some(Operation { operator, raw_length, stored_length });
                }
                _ => return Err(Malformed("a characteristic is of an unknown kind")),
            }
        }
        Ok(set)
    }

    /// Appends the set as an index holds it.
    pub(super) fn encode(&self, kind: Type, out: &mut Vec<u8>) {
        let mut set = SetBuilder::new(out);
        set.item(STEP).put(self.step);
        set.item(FILE).put(self.file);
        put_axes(set.item(DIMENSIONS), self.axes);
        if let Some(value) = self.value {
            set.item(VALUE).extend_from_slice(value);
        }
        set.bounds(self.bounds);
        set.item(RECORD).put(self.record);
        set.item(PAYLOAD).put(self.payload.unwrap_or_default());
        if let Some(Operation { operator, raw_length, stored_length }) = self.operation {
            let out = set.item(OPERATOR);
            out.push(operator.len() as u8);
            out.extend_from_slice(operator);
            out.push(kind.code());
            put_axes(out, self.axes);
            out.put_string(bytemuck::bytes_of(&[raw_length, stored_length]));
        }
        set.finish();
    }

    /// Appends the set as a block's record holds it: with nothing but the bounds.
    pub(super) fn encode_bounds(&self, out: &mut Vec<u8>) {
        let mut set = SetBuilder::new(out);
        set.bounds(self.bounds);
        set.finish();
    }
}

fn axes<'a>(items: &mut Cursor<'a>) -> Parsed<&'a [u8]> {
    let rank = usize::from(items.number::<u8>()?);
    let axes = items.string()?;
    if axes.len() == rank * AXIS_LENGTH { Ok(axes) } else { Err(Malformed("its dimensions do not add up")) }
}

fn put_axes(out: &mut Vec<u8>, axes: &[u8]) {
    out.push((axes.len() / AXIS_LENGTH) as u8);
    out.put_string(axes);
}

struct SetBuilder<'a> {
    out: &'a mut Vec<u8>,
    start: usize,
}

impl<'a> SetBuilder<'a> {
    /// The number of items and their length.
    const HEAD: usize = 5;

    fn new(out: &'a mut Vec<u8>) -> Self {
        let start = out.len();
        out.put([0u8; Self::HEAD]);
        Self { out, start }
    }

    fn item(&mut self, id: u8) -> &mut Vec<u8> {
        self.out[self.start] += 1;
        self.out.push(id);
        self.out
    }

    fn bounds(&mut self, bounds: Option<[&[u8]; 2]>) {
        if let Some([min, max]) = bounds {
            let out = self.item(BOUNDS);
            out.put(1u16);
            out.extend_from_slice(min);
            out.extend_from_slice(max);
        }
    }

    fn finish(self) {
        let length = self.out.len() - self.start - Self::HEAD;
        self.out.set(self.start + 1, length as u32);
    }
}
