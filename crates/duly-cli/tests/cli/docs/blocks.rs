//! The pages' code blocks, and the check that each gets.

use std::{fmt, fs};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use testbed::setup::workspace;

pub(super) const README: &str = "README.md";
pub(super) const GETTING_STARTED: &str = "docs/getting-started.md";

pub(super) struct Block {
    /// From the root of the checkout.
    pub(super) page: String,
    line: usize,
    /// What follows the fence; empty if nothing does, or if the block is indented.
    pub(super) kind: String,
    pub(super) text: String,
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.page, self.line)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Check {
    /// rustdoc compiles it, through `docs/doctests.rs`.
    Doctest,
    /// It is a step of a page that is run from top to bottom.
    Walk,
    /// The shell runs it, but duly goes no further than its arguments.
    Parse,
    Pipeline,
    Properties,
    Sql,
    Json,
    /// A diagram or a sample of output, which has nothing to run.
    Picture,
}

impl Check {
    pub(super) fn of(block: &Block) -> Option<Self> {
        let is_walked = [README, GETTING_STARTED].contains(&block.page.as_str());
        let has = |starts: &[&str]| block.text.lines().any(|line| starts.iter().any(|s| line.starts_with(s)));
        Some(match block.kind.as_str() {
            "rust" | "rust,no_run" => Self::Doctest,
            "sh" | "sql" | "python" if is_walked => Self::Walk,
            "sh" if !has(&["#>"]) => Self::Parse,
            "toml" if is_walked => Self::Walk,
            "toml" => Self::Pipeline,
            "properties" => Self::Properties,
            "sql" => Self::Sql,
            "json" => Self::Json,
            "text" if !has(&["$ ", "duly "]) => Self::Picture,
            _ => return None,
        })
    }
}

/// Those of every page in the root, `docs` and `examples`, each page's in order.
pub(super) fn blocks() -> Vec<Block> {
    let mut blocks = Vec::new();
    for directory in ["", "docs/", "examples/"] {
        for entry in fs::read_dir(workspace().join(directory)).unwrap() {
            let page = format!("{directory}{}", entry.unwrap().file_name().display());
            if page.ends_with(".md") {
                read(&page, &mut blocks);
            }
        }
    }
    blocks
}

fn read(page: &str, blocks: &mut Vec<Block>) {
    let markdown = fs::read_to_string(workspace().join(page)).unwrap();
    let mut open = None;
    for (event, span) in Parser::new(&markdown).into_offset_iter() {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(kind)), _) => {
                let kind =
                    if let CodeBlockKind::Fenced(kind) = kind { kind.into_string() } else { "".into() };
                let line = markdown[..span.start].matches('\n').count() + 1;
                open = Some(Block { page: page.into(), line, kind, text: String::new() });
            }
            (Event::Text(text), Some(block)) => block.text.push_str(&text),
            (Event::End(TagEnd::CodeBlock), _) => blocks.extend(open.take()),
            _ => {}
        }
    }
}
