//! The parenthesised forms that PDDL is written in.

use std::ops::Range;

use logos::Logos;

use crate::term::Text;

const DEEPEST: usize = 64;

/// What is wrong, and where.
pub type Mistake = (Range<usize>, String);
pub type Result<T> = std::result::Result<T, Mistake>;

#[derive(Logos)]
#[logos(skip r"\s+")]
#[logos(skip(r";[^\n\r]*", allow_greedy = true))]
enum Token {
    #[token("(")]
    Open,
    #[token(")")]
    Close,
    #[regex(r"[^\s();][^\s();?]*")]
    Word,
}

/// A word in lower case, or a list.
#[derive(Debug)]
pub struct Form {
    pub span: Range<usize>,
    word: Option<Text>,
    items: Vec<Form>,
}

impl Form {
    /// The one form of a file.
    pub fn read(source: &str) -> Result<Form> {
        let mut open = vec![Form { span: 0..0, word: None, items: Vec::new() }];
        for (token, span) in Token::lexer(source).spanned() {
            let done = match token {
                Ok(Token::Open) if open.len() > DEEPEST => {
                    return Err((
                        span,
                        format!("this is nested deeper than the limit of {DEEPEST}"),
                    ));
                }
                Ok(Token::Open) => {
                    open.push(Form { span, word: None, items: Vec::new() });
                    continue;
                }
                Ok(Token::Close) if open.len() == 1 => {
                    return Err((span, "this `)` closes nothing".into()));
                }
                Ok(Token::Close) => open.pop().expect("one is open"),
                _ => Form {
                    word: Some(source[span.clone()].to_lowercase().into()),
                    span,
                    items: Vec::new(),
                },
            };
            open.last_mut().expect("the file itself stays open").items.push(done);
        }
        let last = open.pop().expect("the file itself stays open");
        if !open.is_empty() {
            return Err(last.mistake("this `(` is never closed"));
        }
        let mut forms = last.items.into_iter().filter(|own| own.head() != "in-package");
        match (forms.next(), forms.next()) {
            (Some(only), None) if only.head() == "define" => Ok(only),
            (Some(first), Some(extra)) if first.head() == "define" => {
                Err(extra.mistake("this comes after the end of `(define ...)`"))
            }
            (first, _) => {
                Err((first.map_or(0..0, |own| own.span), "PDDL starts with `(define`".into()))
            }
        }
    }

    pub fn mistake(&self, why: impl Into<String>) -> Mistake {
        (self.span.clone(), why.into())
    }

    /// It points at the word that names the feature.
    pub fn unsupported(&self, feature: &str) -> Mistake {
        let own = self.items.first().unwrap_or(self);
        let word = own.word.as_deref().unwrap_or_default();
        own.mistake(format!("{feature} (`{word}`) are not supported"))
    }

    pub fn word(&self) -> Result<&str> {
        self.word.as_deref().ok_or_else(|| self.mistake("a name is expected here"))
    }

    pub fn list(&self) -> Result<&[Form]> {
        match &self.word {
            None => Ok(&self.items),
            Some(word) => Err(self.mistake(format!("`(` is expected here, and not `{word:.40}`"))),
        }
    }

    /// The word that a list starts with, if any.
    pub fn head(&self) -> &str {
        self.items.first().and_then(|own| own.word.as_deref()).unwrap_or_default()
    }

    /// What comes after that.
    pub fn rest(&self) -> &[Form] {
        self.items.get(1..).unwrap_or_default()
    }

    /// The same, which has to be so many forms.
    pub fn exactly<const N: usize>(&self) -> Result<&[Form; N]> {
        let (head, plural) = (self.head(), if N == 1 { "" } else { "s" });
        self.rest()
            .try_into()
            .map_err(|_| self.mistake(format!("`{head}` takes {N} argument{plural}")))
    }
}

/// Reads `a b - kind c`: each name, with its type if it has one.
pub fn typed(mut forms: &[Form]) -> Result<Vec<(&Form, Option<&Form>)>> {
    let is_glued =
        |own: &&Form| own.word.as_ref().is_some_and(|word| word.len() > 1 && word.starts_with('-'));
    if let Some(glued) = forms.iter().find(is_glued) {
        return Err(glued.mistake("a space is expected between `-` and the type"));
    }
    let mut all = Vec::new();
    while !forms.is_empty() {
        let dash = forms.iter().position(|own| own.word.as_deref() == Some("-"));
        let (names, rest) = forms.split_at(dash.unwrap_or(forms.len()));
        if let [dash] = rest {
            return Err(dash.mistake("a type is expected after this"));
        }
        all.extend(names.iter().map(|name| (name, rest.get(1))));
        forms = rest.get(2..).unwrap_or_default();
    }
    Ok(all)
}
