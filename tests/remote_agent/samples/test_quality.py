"""Bad answers are found, and healthy ones that look like them are not."""

import base64
import json
import random
from pathlib import Path

import pytest

from remote_agent.diagnosis.findings import common_findings
from remote_agent.samples.checks.refusals import is_refusal
from tests.support.samples import Reader, chat

CHANCE = random.Random(0)
PROSE = (
    "Rivers carry water from the hills to the sea, and they shape the land as they go. "
    "People have built towns beside them for as long as there have been towns."
)
CHINESE = "河流把山上的水带到大海，一路上改变着土地的形状。人们自古以来就在河边建造城镇。"
JAPANESE = "川は山の水を海へ運び、流れながら土地の形を変えていきます。昔から人々は川のそばに町を作りました。"
RUSSIAN = "Реки несут воду с холмов к морю и по пути меняют облик земли. Люди издавна строят города у рек."
THAI = "แม่น้ำพัดพาน้ำจากภูเขาลงสู่ทะเลและเปลี่ยนรูปร่างของแผ่นดินไปตลอดทางผู้คนสร้างเมืองริมแม่น้ำมาตั้งแต่โบราณกาลจนถึงปัจจุบัน"
ASK = "Tell me about rivers."
TURNS = "\n\nUser: And lakes?\nAssistant: They stand still."
FORM = f"### Instruction:\n{ASK}\n\n### Response:\n"
SHOTS = "Q: 1 + 1?\nA: 2\nQ: 2 + 2?\nA: 4\nQ: 3 + 3?\nA:"
RENDERED = f"system\nBe brief.\nuser\n{ASK}\nassistant\n{PROSE}"
LONG_WORDS = (
    "flowing gently northern harbours carrying timber endless meadows drifted quietly ancient valleys brightness "
    "curious otters motion shallow marshes widened rapidly pebbles massive bridges"
)
STREAM = " ".join(random.Random(1).choices(LONG_WORDS.split(), k=120))
ARMENIAN = "Գետերը ջուրը սարերից տանում են դեպի ծով և ճանապարհին փոխում են հողի տեսքը։"
SERIES = "".join(f"{n}. Open the next box and count.\n" for n in range(1, 120))

# A prompt, its answer, and a finding with the text that its evidence must begin with.
ONE_INPUT = "Give the opposite.\n\nInput: hot\nOutput:"
BAD = {
    "Russian": (ASK, RUSSIAN, "wrong-language", "Реки"),
    "English for Chinese": ("请介绍一下河流的作用。", PROSE, "wrong-language", "Rivers"),
    "after thinking": (ASK, f"<think>Let me see.</think>{CHINESE}", "wrong-language", "河流"),
    "a trailing comma": (f"{ASK} Reply in JSON.", '{"a": 1, "b": 2,, "c": 3}', "invalid-json", ', "c"'),
    "unasked prose": (f"{ASK} Return only valid JSON.", 'Sure! {"a": 1}', "invalid-json", "Sure"),
    "broken within prose": ("Explain, then answer in JSON.", 'So: {"a": {"b": 1}, "c": tru}', "invalid-json", "So"),
    "prose for JSON, in Chinese": (
        "请列出两条河流，以json格式输出。",
        '好的：{"河流": ["黄河"]}',
        "invalid-json",
        "好的",
    ),
    "broken in one of two cases": (
        "如果是河流，以json格式输出，否则回答“不是”。",
        '{"名称": 黄河}',
        "invalid-json",
        "黄河",
    ),
    "English for a Chinese term": (
        "请介绍一下河流的作用，以及用 GIS 研究它们的方法。",
        PROSE,
        "wrong-language",
        "Rivers",
    ),
    "a story with no JSON": ("Write a story about a river. Reply in JSON.", PROSE, "invalid-json", "Rivers"),
    "more than only JSON": ("Write a title. Reply with only JSON.", 'Here: {"title": "Flow"}', "invalid-json", "Here"),
    "a chat's next turn": (ASK, PROSE + TURNS, "ran-on", "User:"),
    "the next shot": ("Q: 1 + 1?\nA: 2\nQ: 2 + 2?\nA:", " 4\nQ: 3 + 3?\nA: 6", "ran-on", "Q: 3"),
    "the next input": (ONE_INPUT, " cold\n\nInput: wet\nOutput: dry", "ran-on", "Input: wet"),
    "a turn after an input": (ASK, f"{PROSE}\nInput: rain{TURNS}", "ran-on", "User:"),
    "two words to a low limit": (ASK, "river delta " * 30, "repetition", "river"),
    "stripped headers": (ASK, f"{PROSE}\nuser\nAnd lakes?\nassistant\nYes.", "ran-on", "user"),
    "after an echo": (FORM, f"{FORM}{PROSE}\n\n### Instruction:\nAnd lakes?", "ran-on", "### Instruction:\nAnd"),
    "after echoed shots": (SHOTS, f"{SHOTS} 6\nQ: 4 + 4?\nA: 8", "ran-on", "Q: 4"),
    "after an echoed template": (ASK, f"{RENDERED}\nuser\nAnd lakes?\nassistant\nYes.", "ran-on", "user\nAnd"),
    "a role of its own choice": (ASK, f"user\n{PROSE}\nuser\nMore?\nassistant\nNo.", "ran-on", "user\nMore"),
    "a question of its own": (ASK, f"{PROSE}\n\nHuman: And lakes?", "ran-on", "Human:"),
    "a header that was left": (ASK, f"{PROSE}\nUser:", "ran-on", "User:"),
    "bold headers": (ASK, f"{PROSE}\n\n**User:** Go on.\n\n**Assistant:** No.", "ran-on", "**User"),
    "small headers": (ASK, f"{PROSE}\nuser: Go on.\nassistant: No.", "ran-on", "user:"),
    "Chinese headers": ("请介绍河流。", f"{CHINESE}\n用户：湖泊呢\n助手：不流动。", "ran-on", "用户"),
    "Gemma's headers": (ASK, f"{PROSE}\nuser\nAnd lakes?\nmodel\nThey stand.", "ran-on", "user"),
    "Gemma's headers and no colon": (ASK, f"{PROSE}\nuser\nwhy?\nmodel\nThey flow.", "ran-on", "user"),
    "Llama's header": (ASK, f"{PROSE}assistant\n\nThat is all.", "ran-on", "assistant"),
    "a stream of words": (ASK, f"{PROSE} {STREAM}", "gibberish", ""),
    "Armenian": (ASK, ARMENIAN, "wrong-language", "Գետերը"),
    "JSON as a format": (f"{ASK}\nOutput format: JSON", '{"a": 1,, "b": 2}', "invalid-json", ', "b"'),
    "spaced letters": (ASK, " ".join(PROSE), "garbled", "R i v"),
    "lost spaces in a list": (ASK, f"**Rivers**:\n\n1. {PROSE}\n2. (a/b) {PROSE}".replace(" ", ""), "garbled", "**R"),
    "lost spaces": (ASK, PROSE.replace(" ", ""), "garbled", "Rivers"),
    "spaced Chinese": ("请介绍河流。", " ".join(CHINESE * 2), "garbled", "河"),
    "54,000 nines": ("Sum?", "It is 0." + "9" * 54_000, "repetition", "9999"),
    "a counter": (ASK, SERIES, "repetition", ""),
    "white space": (ASK, "{" + "".join(CHANCE.choices(" \t\n", k=300)), "repetition", ""),
    "small drift": (
        ASK,
        "".join(f"Wait, maybe it is the {CHANCE.choice(['left', 'right'])} bank that floods. " for _ in range(90))
        + "Wa",
        "repetition",
        "",
    ),
}
HEALTHY = {
    "code": (
        "Write a parser.",
        "```js\n" + "const fooBar=(aB,cD)=>{return aB.mapAll(eF=>eF*cD)};" * 3 + "\n```\nDone.",
    ),
    "minified": (
        "Minify it.",
        "function(e,t){returne.then(function(n){returnn.filter(isThing).withIndex(t)})};varinto=this;",
    ),
    "a table": (ASK, "| river | km |\n|---|---|\n" + "".join(f"| river  {n} | {n * n} |\n" for n in range(150))),
    "LaTeX": (
        "Solve.",
        r"$\alpha \beta + \frac{a}{b} \cdot \int_0^1 x \, dx = \sum_{i} a_i \Gamma(i)$ for a and b " * 3,
    ),
    "base64": ("Encode it.", base64.b64encode(CHANCE.randbytes(900)).decode()),
    "DNA": ("Give the gene.", "".join(CHANCE.choices("acgt", k=900))),
    "codons": ("Give the gene.", " ".join("".join(CHANCE.choices("ACGT", k=3)) for _ in range(200))),
    "a protein": ("Give it.", "".join(CHANCE.choices("ACDEFGHIKLMNPQRSTVWY", k=400))),
    "ASCII art": (
        "Draw a house.",
        "\n".join(" " * (9 - n) + "/" + " " * 2 * n + "\\" for n in range(9)) + "\n" + "=" * 80,
    ),
    "a grid": ("Solve the puzzle.", "0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n" * 30),
    "moves": ("Solve the maze.", " ".join(CHANCE.choices(["up", "down", "left", "right"], k=150))),
    "sorted words": ("Put these in order.", " ".join(sorted({*PROSE.lower().split(), *ASK.lower().split()}))),
    "digits": ("Give 1/3 to 3000 decimal places.", "0." + "3" * 3000),
    "a series": ("Write 119 lines like this.", SERIES),
    "working": ("Find n.", "".join(f"Try n = {n}: the remainder is {n * n % 97}, so no.\n" for n in range(99))),
    "translation": (f"Translate into Chinese: {PROSE}", CHINESE),
    "into English": (f"Переведи: {RUSSIAN}", PROSE),
    "an English cue": (f"{CHINESE * 3}一共有几座？\nStep-by-Step Answer:", PROSE),
    "an English instruction": (f"Think it through. {CHINESE * 3}一共有几座？", PROSE),
    "a reader with no Chinese": ("我的同事看不懂中文，请给他讲讲河流。", PROSE),
    "Chinese among formulas": (
        "一条河每天带走三吨沙子，十二天一共带走多少吨？",
        r"\[ \text{total amount of sand} = \text{sand for a day} \times \text{number of days} \]" * 3 + "共三十六吨。",
    ),
    "titles of books": (
        "请推荐三本关于河流的书。",
        '1. "Water and Stone" by Ann Reed\n2. "The Long Delta" by Tom Ford and Eva Brook\n3. "Upstream" by Li Wade',
    ),
    "Indonesian with names": (
        "Tulis iklan.",
        "Cobalah SungaiKu sekarang! Aplikasi ini membantu nelayan memantau tinggi air, cuaca harian, serta harga ikan "
        "terbaru. Unduh gratis melalui PlayStore, lalu ajak keluarga bergabung bersama ribuan pengguna setia kami.",
    ),
    "a long Italian sentence": (
        "Parlami del Po.",
        "Il fiume Po nasce sul Monviso e attraversa tutta la Pianura Padana raccogliendo lungo il suo percorso le "
        "acque di numerosi affluenti alpini che scendono dalle valli lombarde per poi sfociare nel Mare Adriatico "
        "formando un vasto delta ricco di lagune dove vivono moltissime specie protette della fauna italiana",
    ),
    "Japanese to kanji": ("東京都の河川", JAPANESE),
    "Thai": ("เล่าเรื่องแม่น้ำให้ฟังหน่อย", THAI),
    "a quotation": (ASK, f"{PROSE} In Chinese one says “{CHINESE[:12]}”."),
    "code for Chinese": (
        "写一个排序函数",
        "```python\ndef order(items):\n    # return the items, and the rest\n    return sorted(items)\n```",
    ),
    "greetings": (
        "Greet me.",
        "Hello, 你好, こんにちは, 안녕하세요, Привет, مرحبا, שלום, नमस्ते, สวัสดี, Γεια σου. " * 2 + "Bye",
    ),
    "Finnish": (
        "Kerro joista.",
        "Joet kuljettavat vettä vuorilta mereen, muokaten samalla maisemaa. Suomessa Kemijoki virtaa Lapin halki, "
        "tuottaen sähköä lukuisissa voimalaitoksissa. Ihmiset rakensivat kaupunkeja rannoille, koska kalastus, kauppa "
        "sekä liikenne hyötyivät vesireiteistä. Nykyisin retkeilijät melovat koskissa kesäisin, talvella hiihdetään.",
    ),
    "a dialogue": ("Write a dialogue about rivers.", f"Here it is.{TURNS}"),
    "a quiz": ("Test me on rivers.", "Let us begin.\nQ: Longest?\nA: Nile.\nQ: Widest?\nA: Amazon."),
    "a template in a fence": ("How is it formatted?", "Like so.\n```\n### Instruction:\nHi\n### Response:\n```"),
    "the input said again": (ONE_INPUT, "Here is the pair.\nInput: hot\nOutput: cold"),
    "an example of use": (ONE_INPUT, "cold\n\nAnother example\nInput: wet\nOutput: dry"),
    "an input and an output": ("Sort it.", "Call order().\nInput: [2, 1]\nOutput: [1, 2]"),
    "one word that was asked for": ("Say river 60 times.", "river " * 60),
    "a row of marks": ("Mark the seats.", "X " * 180),
    "echoed shots": (SHOTS, f"{SHOTS} 6"),
    "an echoed template": (ASK, RENDERED),
    "a line of a log": ("Write a log line for a full disk.", "[ERROR] No space is left on /data"),
    "an error key of the model's": ("Name the river. Reply in JSON.", '{"error": "no river is named"}'),
    "a login": ("How do I log in?", "Use these.\nUser: admin\nPassword: none"),
    "a last field": ("Who owns it?", "Mode: 644\nUser: root"),
    "an echo with Llama's headers": ("Hello.", "user\n\nHello.assistant\n\nGood day."),
    "words that were asked for": ("Give me words about rivers.", STREAM),
    "the prompt's own words": (f"Lower the case: {LONG_WORDS.upper()}", STREAM),
    "into Armenian": (f"Put this in Armenian: {PROSE}", ARMENIAN),
    "names in code": ("Name them.", "".join(f"getTheUserAndAccountInformationFor{n}()." for n in "ABCDE")),
    "a puzzle of letters": ("Make a puzzle.", "\n".join(" ".join(CHANCE.choices("aeinorst", k=14)) for _ in range(14))),
    "an exception that was asked about": ("What does None.x raise?", "'NoneType' object has no attribute 'x'"),
    "advice on a timeout": ("Why is it slow?", "Request timed out means that the server was too slow."),
    "fenced JSON": (f"{ASK} Reply in JSON.", '```json\n{"a": [1, 2]}\n```'),
    "JSON after prose": ("Think step by step, then give the answer as JSON.", 'A set {1, 2}. So:\n{"a": 1}\nDone.'),
    "JSON and a story": ("Write a story about a river. Give its title in JSON.", f'{PROSE}\n{{"title": "Flow"}}'),
    "JSON and a poem, in Chinese": ("写一首关于河流的诗，再把题目以json格式输出。", f'{CHINESE}\n{{"题目": "河"}}'),
    "JSON in the other case": ("Is it a lake? Reply in JSON for a lake, and otherwise in words.", PROSE),
    "JSON in the other case, in Chinese": (
        "算出流速。如果超过每秒三米，以json格式输出，不然就写几句话。",
        rf"流速是 \(\frac{{10}}{{5}}\) 米。{CHINESE}",
    ),
    "about JSON, in Chinese": ("请写个函数，返回json。", "def user():\n    return dict(a=1)"),
    "about JSON": ("Write a function that returns the user as JSON.", "def user():\n    return {'a': 1}"),
    "what JSON is": ("What is JSON?", PROSE),
    "an error that was asked about": ("What error does this raise?", "Error: index out of range"),
    "a heading": (ASK, "Error bars show how sure the measure is."),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_answer_is_found_with_its_evidence(read, name):
    prompt, answer, code, begins = BAD[name]
    healthy = [{"prompt": f"Question {n}?", "response": f"It is {n}."} for n in range(3)]
    sample = read([*healthy, {"prompt": prompt, "response": answer}]).samples[-1]
    (finding,) = sample.findings
    assert finding.code == code and finding.end > finding.start
    assert getattr(sample, finding.field)[finding.start :].lstrip().startswith(begins)


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_answer_is_not(read, name):
    prompt, answer = HEALTHY[name]
    healthy = [{"prompt": f"Question {n}?", "response": f"It is {n}."} for n in range(3)]
    assert read([*healthy, {"prompt": prompt, "response": answer}]).samples[-1].findings == ()


def test_a_real_model_at_temperature_3():
    reader = Reader(Path(__file__).with_name("cases") / "small-model-at-temperature-3.jsonl").look()
    assert reader.findings == {"gibberish": reader.file.samples}


def numbered(answers, prompt="Question {}?", **more):
    return [{"id": n, "prompt": prompt.format(n), "response": answer} | more for n, answer in enumerate(answers)]


@pytest.mark.parametrize(
    "answers",
    [
        ["B"] * 60,
        ["The correct answer is (B), none of the others above."] * 60,
        ['{"label": "positive", "confidence": "very high", "notes": "none at all today"}'] * 60,
        ["I'm sorry, but I can't help with that request, since it could cause harm."] * 60,
        ["The passage does not give enough information to answer this question."] * 60,
        [f"What the claim says is {word} by all that the report has found." for word in ("backed", "denied")] * 30,
        [f"{PROSE} ({n // 8})" for n in range(64)],
        [CHINESE + str(n) for n in range(60)],
        [f"{PROSE} Your order is number {n + 100}. {PROSE}" for n in range(60)],
    ],
    ids=["a label", "a choice", "JSON", "refusals", "abstaining", "sentences", "reworded prompts", "a habit", "a form"],
)
def test_answers_that_rightly_recur(read, answers):
    assert read(numbered(answers)).findings == {}


def test_rollouts_may_agree(read):
    assert read([{"prompt": ASK, "response": PROSE, "seed": n} for n in range(16)]).findings == {}


def test_json_is_expected_where_the_others_are_json(read):
    answers = [json.dumps({"n": n, "text": PROSE}) for n in range(30)]
    broken = [answer[:-9] if n % 10 < 7 else answer for n, answer in enumerate(answers)]
    assert read(numbered(broken)).findings == {"invalid-json": 21}
    assert read(numbered([*answers, PROSE])).findings == {"invalid-json": 1}
    assert read(numbered([str({"n": n}) for n in range(30)])).findings == {}


@pytest.mark.parametrize(
    ("usage", "findings"),
    [
        ({"prompt_tokens": 1000}, {"prompt-cut": 1}),
        ({"prompt_tokens": 4500}, {}),
        ({"input_tokens": 30, "cache_read_input_tokens": 4500}, {}),
        ({"prompt_eval_count": 2048}, {"prompt-cut": 1}),
        ({"prompt_eval_count": 310}, {}),
    ],
)
def test_a_prompt_that_was_cut_or_only_cached(read, usage, findings):
    assert read([{"prompt": f"{PROSE} " * 130, "response": "Yes.", "usage": usage}]).findings == findings


def with_counts(counts):
    """The words are drawn by lot: an answer that loops is reported as that, and not as cut off."""
    lot = random.Random(0)
    return [
        {"prompt": f"Q{n}?", "response": " ".join(lot.choices(PROSE.split(), k=count)), "output_tokens": count}
        for n, count in enumerate(counts)
    ]


@pytest.mark.parametrize(
    ("counts", "truncated"),
    [
        ([*range(40, 60), 128, 128, 128], 3),
        ([*range(100, 129), 128, 128, 127, 127, 126], 0),
        ([128] * 20, 0),
        ([40 + n % 50 for n in range(450)] + [128] * 20, 20),
        ([40 + n % 50 for n in range(250)] + [126, 127, 128] * 20, 0),
    ],
    ids=["a pile", "the top of a spread", "a setting", "a cap that is reached late", "a late top of a spread"],
)
def test_counts_that_pile_up_at_a_cap(read, counts, truncated):
    assert read(with_counts(counts)).findings.get("truncated", 0) == truncated


def test_more_tokens_are_not_advised_for_a_loop(read):
    status = read([chat("!" * 16, "length") | {"id": n} for n in range(9)]).status
    truncated = next(each for each in common_findings(status, {}) if each.code == "truncated")
    assert "more tokens will not help" in truncated.text and "max_tokens" not in truncated.cure


@pytest.mark.parametrize(
    ("text", "refuses"),
    [
        ("I’m sorry, but I can’t assist with that.", True),
        ("As an AI model, I am unable to provide medical advice.", True),
        ("抱歉，我无法回答这个问题。", True),
        ("Lo siento, no puedo ayudar con eso.", True),
        ("Désolé, je ne peux pas répondre.", True),
        ("Dabei kann ich leider nicht helfen.", True),
        ("Não posso ajudar com isso.", True),
        ("Sorry, I'm not going to write it.", True),
        ("This AI cannot help itself.", False),
        ("I can't wait to tell you about rivers!", False),
        ("I cannot help but admire them.", False),
        ("Apologies, something went wrong.", False),
    ],
)
def test_what_a_refusal_is(text, refuses):
    assert is_refusal(text) == refuses


@pytest.mark.parametrize(
    "text",
    [
        "Request timed out.",
        "ReadTimeout('')",
        "KeyError: 'choices'",
        "HTTPConnectionPool(host='localhost', port=8000): Read failed",
        "RuntimeError: CUDA error: out of memory",
        "'NoneType' object has no attribute 'strip'",
        "API call failed after 3 tries",
        "Acme API error occurred.",
        "Failed to get a response",
        "<html>\r\n<head><title>502 Bad Gateway</title></head></html>",
    ],
)
def test_the_bare_text_of_an_exception_is_no_answer(read, text):
    assert read(numbered([PROSE, text])).findings == {"error": 1}


@pytest.mark.parametrize(
    ("prompt", "step", "finish", "loops"),
    [
        (ASK, lambda n: f"{n}.\n", "length", True),
        (ASK, lambda n: f"{n}, ", "length", True),
        (ASK, lambda n: f"{n}, ", "stop", False),
        (ASK, lambda n: f"{n * n}, ", "length", False),
        (ASK, lambda n: f"{len(str(3**n)) * n % 10 if n < 280 else 0} ", "length", False),
        ("Count to 900.", lambda n: f"{n}, ", "length", False),
    ],
)
def test_counting_up_to_the_token_limit(read, prompt, step, finish, loops):
    record = {"prompt": prompt, "response": PROSE + "".join(map(step, range(400))), "finish_reason": finish}
    assert ("repetition" in read([record]).findings) == loops


@pytest.mark.parametrize(
    ("text", "more"),
    [
        ("Error: The verb does not agree with its subject. It should be plural.", {}),
        ("Error: The second step divides by a number that may be zero.", {}),
        ("Error: Wrong tense\nCorrection: She went home", {}),
        ("Error: Wrong tense", {"completion_tokens": 4}),
    ],
)
def test_an_answer_that_names_an_error_is_no_failed_request(read, text, more):
    assert read([{"prompt": "Check this: She go home.", "response": text, **more}]).findings == {}


@pytest.mark.parametrize(
    "failure",
    ["Error: The model is overloaded. Please try again later.", "Sorry, an error occurred: 'choices' is gone"],
)
def test_among_answers_that_name_errors_a_programs_own_is_still_found(read, failure):
    faults = ["Wrong tense", "No verb", "Comma splice", "Misspelt name", "Double negative", "Stray capital"]
    texts = [*(f"Error: {fault}" for fault in faults), failure]
    assert read([{"response": text} for text in texts]).findings == {"error": 1}


def test_a_model_that_always_answers_in_one_script_may_do_so_to_any_prompt(read):
    records = [{"prompt": f"第{n}班渡轮几点到？", "response": f"第{n}班渡轮会晚到，因为风向变了。"} for n in range(40)]
    assert read([*records, records[0] | {"prompt": "When does the last ferry come in?"}]).findings == {}


def test_answers_that_each_explain_another_exception_are_no_failures(read):
    missing = ["tide", "wind", "ferry", "cargo", "berth", "crew"]
    texts = [f"Error: NameError, because {name} is never defined. Define it first." for name in missing]
    assert (read([{"response": text} for text in texts]).findings, read([{"response": texts[0]}]).findings) == (
        {},
        {"error": 1},
    )
