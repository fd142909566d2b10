//! Text in which one line stands for many.

use std::collections::HashMap;

/// The lines of `text`, each once for every combination of the variables that it names.
///
/// `T = a b -` sets `$T`, where `-` is the empty value. `#` begins a line of comment, and `\`
/// continues a line. Empty lines stay.
pub fn expand(text: &str) -> Vec<String> {
    let (mut variables, mut lines) = (HashMap::new(), Vec::new());
    for line in text.replace("\\\n", " ").lines().filter(|line| !line.starts_with('#')) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [name, "=", ref values @ ..] => {
                let values = values.iter().map(|&value| if value == "-" { "" } else { value });
                variables.insert(format!("${name}"), values.map(str::to_owned).collect());
            }
            ref words => lines.extend(combinations(words.join(" "), &variables)),
        }
    }
    lines
}

fn combinations(line: String, variables: &HashMap<String, Vec<String>>) -> Vec<String> {
    let first =
        line.find('$').and_then(|start| variables.get_key_value(line.get(start..start + 2)?));
    let Some((name, values)) = first else { return vec![line] };
    values.iter().flat_map(|value| combinations(line.replace(name, value), variables)).collect()
}
