"""Invisible marks, such as soft hyphens, are not stored. The index gets the parts of the words that they broke."""

from crawlerd.model.records import Parse
from crawlerd.util.words import as_typed, has_marks, word_parts


def remove_invisible_marks(parse: Parse) -> None:
    parse.word_parts = [*parse.word_parts, *word_parts(parse.title)]
    parse.title = as_typed(parse.title)
    if has_marks(parse.text):
        parse.word_parts += word_parts(parse.text)
        parse.text = as_typed(parse.text)
        parse.markdown = as_typed(parse.markdown)
    if has_marks(parse.comments):
        parse.word_parts += word_parts(parse.comments)
        parse.comments = as_typed(parse.comments)
    if has_marks(parse.other_text):
        parse.other_word_parts = word_parts(parse.other_text)
        parse.other_text = as_typed(parse.other_text)
    if parse.other_unlinked_text:
        parse.other_unlinked_text = as_typed(parse.other_unlinked_text)
    if has_marks("".join(parse.headings)):
        parse.headings = [as_typed(heading) for heading in parse.headings]
    parse.description = as_typed(parse.description)
    parse.author = as_typed(parse.author)
    for name, value in parse.fields.items():
        if isinstance(value, str):
            parse.word_parts += word_parts(value)
            parse.fields[name] = as_typed(value)
        else:
            parse.word_parts += word_parts("\n".join(value))
            parse.fields[name] = [as_typed(each) for each in value]
