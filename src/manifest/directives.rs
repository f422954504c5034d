//! Finds the include directives in a text, whichever branch of a condition they are in.

/// What an `#include` or a `__has_include` asks for.
#[derive(Debug, PartialEq)]
pub enum Include {
    Named(String),
    /// Only the compiler knows what the macro comes to.
    ByMacro,
}

pub fn includes_in(text: &str) -> Vec<Include> {
    let code = without_comments(&text.replace("\r\n", "\n").replace("\\\n", ""));
    let mut operands = Vec::new();
    for line in code.lines().map(str::trim_start) {
        let directive = line.strip_prefix('#').or(line.strip_prefix("%:")).unwrap_or_default().trim_start();
        operands.extend(directive.strip_prefix("include").map(|rest| rest.trim_prefix("_next")));
        let tests = line.split("__has_include").skip(1);
        operands.extend(tests.filter_map(|rest| rest.trim_prefix("_next").trim_start().strip_prefix('(')));
    }
    let include = |operand: &str| {
        let name = operand.trim_start().strip_prefix(['"', '<']).and_then(|rest| rest.split_once(['"', '>']));
        name.map_or(Include::ByMacro, |(name, _)| Include::Named(name.into()))
    };
    operands.into_iter().map(include).collect()
}

/// The text with a space in place of each comment.
fn without_comments(mut rest: &str) -> String {
    let mut code = String::new();
    while let Some(first) = rest.chars().next() {
        let (length, is_comment) = match first {
            '/' if rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), true),
            '/' if rest.starts_with("/*") => (rest[2..].find("*/").map_or(rest.len(), |end| end + 4), true),
            '"' | '\'' => (literal_length(rest, first), false),
            _ => (first.len_utf8(), false),
        };
        code += if is_comment { " " } else { &rest[..length] };
        rest = &rest[length..];
    }
    code
}

/// The bytes of the string or character that starts a text. One that is not closed ends with its line.
fn literal_length(text: &str, quote: char) -> usize {
    let mut chars = text.char_indices().skip(1);
    while let Some((index, c)) = chars.next() {
        if c == quote || c == '\n' {
            return index + 1;
        } else if c == '\\' {
            chars.next();
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directive_is_found_however_it_is_written() {
        let spellings = [
            "#include \"a.h\"",
            " #\tinclude<a.h> // <b.h>",
            "/* c */ # /* d\n */ include /* e */ \"a.h\"",
            "#inc\\\r\nlude \\\n \"a.h\"",
            "%:include_next <a.h>",
            "#if defined(__has_include) && __has_include ( \"a.h\" )",
            "s = \"\\\"/*\"; c = '\"'; // /*\n#include \"a.h\"",
            "#if 0\nit's\n#endif\n#include \"a.h\"",
            "/*\n#include \"b.h\"\n*/\n// #include \"c.h\"\n#include \"a.h\"",
        ];
        for text in spellings {
            assert_eq!(includes_in(text), [Include::Named("a.h".into())], "{text}");
        }
        assert_eq!(includes_in("#include NAME(x)"), [Include::ByMacro]);
    }
}
