import pytest

from tests.support.parsing import PROCESSOR, task_for


def shadow(markup):
    return f"<template shadowrootmode=open>{markup}</template>"


def waiting(name, fallback="<p>Loading…</p>"):
    return f'<!--$?--><template id="{name}"></template>{fallback}<!--/$-->'


@pytest.mark.parametrize(
    ("body", "words"),
    [
        pytest.param(
            f"<x-a>{shadow('<h2><slot name=t></slot></h2><p><slot></slot></p>end')}body<b slot=t>title</b></x-a>",
            "title body end",
            id="named-and-default-slots",
        ),
        pytest.param(
            f"<x-a>{shadow('<slot name=a></slot><slot name=b></slot>')}<i slot=b>two</i><i slot=a>one</i></x-a>",
            "one two",
            id="adjacent-slots",
        ),
        pytest.param(
            f"<x-a>{shadow('<slot>unused</slot> <slot name=n>fallback</slot>')}given<i slot=no>unseen</i></x-a>",
            "given fallback",
            id="fallbacks",
        ),
        pytest.param(
            f"<x-a>{shadow('<x-b>' + shadow('<p>inner <slot></slot></p>') + '<slot></slot></x-b>')}word</x-a>",
            "inner word",
            id="slot-passed-on",
        ),
        pytest.param(
            f"<x-a>{shadow('one')}</x-a><x-a>{shadow('two')}</x-a>, three", "one two, three", id="hosts"
        ),
        pytest.param(
            f'<main>{waiting("B:0")}<p>after</p></main><div hidden id="S:0"><p>streamed</p></div>'
            '<script>$RC("B:0","S:0")</script>',
            "streamed after",
            id="streamed",
        ),
        pytest.param(
            f"<main>{waiting('B:0', '<!--$--><p>Wait</p><!--/$-->more')}</main>"
            f'<div hidden id="S:0"><p>outer</p><template id="P:2"></template>{waiting("B:1")}</div>'
            '<div hidden id="S:2"><p>middle</p></div><script>$RS("S:2","P:2");$RC("B:0","S:0")</script>'
            '<div hidden id="S:1"><p>inner</p></div><script>$RR("B:1","S:1",[])</script>',
            "outer middle inner",
            id="streamed-within-streamed",
        ),
        pytest.param(
            f"<main><table><tbody>{waiting('B:0', '<tr><td>Loading…</tr>')}</table></main>"
            '<table hidden><tbody id="S:0"><tr><td>row</tbody></table><script>$RC("B:0","S:0")</script>',
            "row",
            id="streamed-rows",
        ),
        pytest.param(f"<main>{waiting('B:0')}</main>", "Loading…", id="the-part-never-came"),
    ],
)
def test_text_is_where_a_reader_sees_it(body, words):
    parse = PROCESSOR.reader.parse(task_for(f"<!doctype html><meta charset=utf-8><body>{body}"))[1]
    assert parse.text.split() == words.split()
