"""Files in many code pages read back as they were written."""

import tracemalloc

import pytest

from san_search.support.errors import InputError
from san_search.text.data.readers import ReadOptions, decoding, read_corpus

#: For each language, its usual encodings, and a complaint and a praise, each with its label.
SAMPLES = [
    ("cp1254 iso8859-9", "Ürün çok geç geldi ve kutusu yırtılmıştı|kötü|Satıcı ilgiliydi, teşekkür ederim|başarılı"),
    ("cp1250 iso8859-2", "Przesyłka dotarła późno i była uszkodzona|zażalenie|Świetna jakość, dziękuję|pochwała"),
    ("cp1250 iso8859-2", "Zboží přišlo pozdě a krabice byla poškozená|stížnost|Všechno v pořádku, děkuji|výborně"),
    ("cp1250", "A csomag későn érkezett és sérült volt|panasz|Kitűnő minőség, köszönöm szépen|dicséret"),
    ("cp1250", "Pošiljka je kasnila i kutija je oštećena|žalba|Odlična usluga, doći ću opet|pohvala"),
    ("cp1257", "Siuntinys vėlavo, o dėžė buvo pažeista|skundas|Puiki kokybė, ačiū už greitį|pagyrimas"),
    ("cp1252 mac-roman cp850", "Die Lieferung kam zu spät und war beschädigt|Ärger|Schöne Größe, gerne wieder|Lob"),
    ("cp1252", "Le colis est arrivé très abîmé, 20 € perdus|déçu|C’est un vrai coup de cœur|ravi"),
    ("cp1252", "El envío llegó tarde y dañado|reclamación|¡Qué atención tan rápida!|elogio"),
    ("cp1252", "A encomenda não chegou até hoje|reclamação|Ótimo preço, você vai gostar|elogio"),
    ("cp1252", "Paketet kom för sent och lådan var trasig|klagomål|Väldigt nöjd med köpet|beröm"),
    ("cp1252", "It’s late – and it cost £20|bad|A “great” little café|good"),
    ("cp1251 koi8-r cp866", "Посылка опоздала, а коробка была порвана|жалоба|Отличное качество, спасибо|похвала"),
    ("cp1251", "Посилка запізнилася, і її пошкоджено|скарга|Чудова якість, щиро дякую|подяка"),
    ("cp1253 iso8859-7", "Το δέμα άργησε και ήταν χαλασμένο|παράπονο|Άριστη ποιότητα, ευχαριστώ πολύ|έπαινος"),
    ("cp1255", "החבילה הגיעה באיחור והייתה פגומה|תלונה|איכות מצוינת, תודה רבה|שבח"),
    ("cp1256", "وصل الطرد متأخرا وكان تالفا|شكوى|جودة ممتازة، شكرا لكم|مدح"),
    ("cp874", "พัสดุมาช้าและกล่องเสียหาย|ร้องเรียน|คุณภาพดีมาก ขอบคุณครับ|ชมเชย"),
    ("gbk", "包裹来得太晚，盒子也坏了|投诉|质量非常好，谢谢卖家|表扬"),
    ("big5", "包裹來得太晚，盒子也壞了|投訴|品質非常好，謝謝賣家|表揚"),
    ("cp932 euc_jp", "荷物が遅れて、箱も壊れていました|苦情|品質がとても良く、満足です|称賛"),
    ("cp949", "택배가 늦게 왔고 상자도 망가졌어요|불만|품질이 아주 좋아요, 감사합니다|칭찬"),
    ("utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32", "Zásilka přišla pozdě|坏|Всё отлично 😊|上"),
]
CASES = [(encoding, sample.split("|")) for encodings, sample in SAMPLES for encoding in encodings.split()]


def table(rows):
    return "text,label\r\n" + "".join(f'"{text}",{label}\r\n' for text, label in rows)


def rows_of(path, **options):
    corpus = read_corpus(path, ReadOptions(**options))
    return [(row["text"], corpus.labels[row["label"]]) for row in corpus.table.to_pylist()]


@pytest.mark.parametrize("plain_rows", [0, 1000])
@pytest.mark.parametrize(("encoding", "cells"), CASES, ids=[encoding for encoding, _ in CASES])
def test_a_code_page_is_found_even_below_many_plain_rows(tmp_path, encoding, cells, plain_rows):
    rows = [("The parcel came on time", "fine")] * plain_rows + [tuple(cells[:2]), tuple(cells[2:])] * 10
    (tmp_path / "rows.csv").write_bytes(table(rows).encode(encoding))
    assert rows_of(tmp_path / "rows.csv") == rows


@pytest.mark.parametrize("text", ['<meta charset="koi8-r"> café', "a ~{ODEF~} b", "C+AGE-D", "GIF89a \x1b[0m"])
def test_utf_8_stays_utf_8_whatever_its_texts_say(tmp_path, text):
    (tmp_path / "rows.txt").write_text(f"{text}\tx\n" * 5, "utf-8")
    assert rows_of(tmp_path / "rows.txt", text=1) == [(text, "x")] * 5


@pytest.mark.parametrize("broken", [2, 30])
def test_a_broken_line_does_not_garble_a_utf_8_file(tmp_path, broken):
    lines = table([("Très bon café", "good")] * 40).encode().splitlines(keepends=True)
    lines[broken - 1] = b"Cut at caf\xc3,bad\r\n"
    (tmp_path / "rows.csv").write_bytes(b"".join(lines))
    with pytest.raises(InputError, match=f"line {broken}: bytes that are not utf-8"):
        read_corpus(tmp_path / "rows.csv")


@pytest.mark.parametrize("line", ["plain words, " * 9, "très bon café, " * 9])
def test_a_large_file_is_not_held_in_memory(tmp_path, monkeypatch, line):
    monkeypatch.setattr(decoding, "_SAMPLE_BYTES", 2**16)
    monkeypatch.setattr(decoding, "_BLOCK_BYTES", 2**14)
    (path := tmp_path / "rows.txt").write_text(f"{line}\n" * 40_000, "utf-8")
    tracemalloc.start()
    encoding = decoding.choose_encoding(path, None, [])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert encoding == "utf-8" and peak < path.stat().st_size / 4
