use soundward_core::FileKind;

/// What an experiment's table may be written over.
pub(crate) const TABLE_FILE: FileKind = FileKind {
    name: "a table of results",
    recognises: |_, start| String::from_utf8_lossy(start).contains("\n|---|"),
};

/// Users' text as a cell of a Markdown table.
pub fn table_cell(text: &str) -> String {
    text.replace(char::is_control, " ").replace('|', "\\|")
}
