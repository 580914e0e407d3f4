//! Cuts a text into words, in any script.

use unicode_segmentation::UnicodeSegmentation;

use crate::term::Text;

/// The words of a text in lower case and in order, with their repeats.
///
/// Where a script does not mark its words, each pair of neighbouring characters stands for one, and
/// so does each Chinese character. Korean is cut likewise, since it joins particles to its words.
pub fn words(text: &str) -> impl Iterator<Item = Text> {
    let (mut found, mut run, mut end) = (Vec::new(), Vec::new(), 0);
    for (start, word) in text.unicode_word_indices() {
        let paired = word.starts_with(|c| is_unspaced(c) || matches!(c, '가'..='힣'));
        if !paired || start > end {
            end_run(&mut run, &mut found);
        }
        if paired {
            run.extend(word.graphemes(true));
        } else {
            found.push(lower(word));
        }
        end = start + word.len();
    }
    end_run(&mut run, &mut found);
    found.into_iter()
}

/// Whether a character is of a script that puts no spaces between words: Thai, Lao, Tibetan,
/// Burmese, Khmer, Japanese or Chinese.
pub fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{31ff}' | '\u{ff66}'..='\u{ff9f}')
        || is_ideograph(c)
}

fn is_ideograph(c: char) -> bool {
    matches!(c, '々' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

/// Moves a run of characters to the words.
fn end_run(run: &mut Vec<&str>, words: &mut Vec<Text>) {
    for (at, character) in run.iter().enumerate() {
        if run.len() == 1 || character.starts_with(is_ideograph) {
            words.push((*character).into());
        }
        words.extend(run.get(at..at + 2).map(|pair| pair.iter().copied().collect()));
    }
    run.clear();
}

fn lower(word: &str) -> Text {
    let lower = Text::from_str_to_lowercase(word);
    if lower.is_ascii() { lower } else { lower.replace('’', "'").into() }
}
