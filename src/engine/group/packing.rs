//! Holds a kept message as its differences from a model, since the messages of one aggregate are mostly alike.
//!
//! Both are cut into pieces before each comma. Of each piece, only what follows the start that it shares with the
//! model's piece is held, after its length. LZ4 with a dictionary saves half as much on a short message.

use std::rc::Rc;

use smallvec::SmallVec;

/// Boxed, so that it takes each group one word.
pub type Model = Rc<Box<[u8]>>;
pub type Buffer = SmallVec<[u8; 256]>;

/// Goes before the length of a piece that is not as long as the model's.
const OTHER_LENGTH: u8 = u8::MAX;

fn pieces(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.chunk_by(|_, next| *next != b',').flat_map(|piece| piece.chunks(usize::from(OTHER_LENGTH) - 1))
}

pub fn pack(text: &[u8], model: &[u8], packed: &mut Buffer) {
    let mut models = pieces(model);
    for piece in pieces(text) {
        let model = models.next().unwrap_or_default();
        if piece.len() != model.len() {
            packed.extend([OTHER_LENGTH, piece.len() as u8]);
        }
        let rest = &piece[piece.iter().zip(model).take_while(|(a, b)| a == b).count()..];
        packed.push(rest.len() as u8);
        packed.extend_from_slice(rest);
    }
}

/// The text, in parts.
pub fn unpack<'a>(mut packed: &'a [u8], model: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    let mut models = pieces(model);
    let piece = move || {
        let model = models.next().unwrap_or_default();
        let (length, own, later) = match packed {
            [OTHER_LENGTH, length, own, later @ ..] => (usize::from(*length), usize::from(*own), later),
            [own, later @ ..] => (model.len(), usize::from(*own), later),
            [] => return None,
        };
        packed = &later[own..];
        Some([&model[..length - own], &later[..own]])
    };
    std::iter::from_fn(piece).flatten()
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
            let mut packed = Buffer::new();
            pack(&text, &model, &mut packed);
            assert_eq!(unpack(&packed, &model).collect::<Vec<_>>().concat(), text);
        }
    }
}
