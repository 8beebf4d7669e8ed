//! Holds a kept message as its differences from a model, since the messages of one aggregate are mostly alike.
//!
//! Both are cut into pieces before each comma. A piece is then two lengths, of the start that it shares with the model's
//! piece and of the rest, and that rest. LZ4 with a dictionary saves half as much on a short message.

use std::rc::Rc;

use smallvec::SmallVec;

/// Boxed, so that it takes each group one word.
pub type Model = Rc<Box<[u8]>>;
pub type Buffer = SmallVec<[u8; 256]>;

fn pieces(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.chunk_by(|_, next| *next != b',').flat_map(|piece| piece.chunks(u8::MAX.into()))
}

pub fn pack(text: &[u8], model: &[u8], packed: &mut Buffer) {
    let mut models = pieces(model);
    for piece in pieces(text) {
        let shared = piece.iter().zip(models.next().unwrap_or_default()).take_while(|(a, b)| a == b).count();
        packed.extend_from_slice(&[shared as u8, (piece.len() - shared) as u8]);
        packed.extend_from_slice(&piece[shared..]);
    }
}

fn differences(mut packed: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    std::iter::from_fn(move || {
        let ([shared, length], later) = packed.split_first_chunk()?;
        let rest;
        (rest, packed) = later.split_at(usize::from(*length));
        Some((usize::from(*shared), rest))
    })
}

pub fn unpack(packed: &[u8], model: &[u8], text: &mut Buffer) {
    let mut models = pieces(model);
    for (shared, rest) in differences(packed) {
        text.extend_from_slice(&models.next().unwrap_or_default()[..shared]);
        text.extend_from_slice(rest);
    }
}

pub fn unpacked_length(packed: &[u8]) -> usize {
    differences(packed).map(|(shared, rest)| shared + rest.len()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_whatever_the_model() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut bytes = || {
            let commas = random.choice([2, 10, 1000]).unwrap();
            let byte = |random: &mut fastrand::Rng| if random.u32(..commas) == 0 { b',' } else { random.u8(254..) };
            (0..random.usize(..700)).map(|_| byte(&mut random)).collect::<Vec<u8>>()
        };
        for round in 0..2000 {
            let text = bytes();
            let model = if round % 4 == 0 { text.clone() } else { bytes() };
            let (mut packed, mut back) = (Buffer::new(), Buffer::new());
            pack(&text, &model, &mut packed);
            unpack(&packed, &model, &mut back);
            assert_eq!((&back[..], unpacked_length(&packed)), (&text[..], text.len()));
        }
    }
}
