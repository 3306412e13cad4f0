"""Thirty pages with known text: five for each language and pose."""

import io
import math
import random
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

# From Debian's fonts-liberation, fonts-dejavu-core and fonts-wqy-microhei.
FONT_FOLDER = Path("/usr/share/fonts/truetype")
FONTS = {
    "English": [
        "liberation/LiberationSerif-Regular.ttf",
        "liberation/LiberationSans-Regular.ttf",
        "dejavu/DejaVuSans.ttf",
        "dejavu/DejaVuSerif.ttf",
        "liberation/LiberationMono-Regular.ttf",
    ],
    "Chinese": ["wqy/wqy-microhei.ttc"] * 5,
}
SENTENCES = {
    "English": """The ferry leaves the north pier at 7:45 and returns before dusk.
Invoice 20381 lists twelve crates of apples, at $18.50 each.
A quiet river winds between the old mill and the village school.
Please keep this receipt, since refunds need proof of purchase.
Engineers measured the bridge twice and found it 3 cm longer in July.
Mix the flour with warm water, then leave the dough for 90 minutes.
Her brother Victor quickly judged the size of the next box.
Visitors must sign in at Gate B (beside the library) by 9 o'clock.
Rainfall rose by 14% over the decade, mostly in autumn.
Why did the committee postpone its vote until Wednesday?""",
    "Chinese": """渡轮每天早上七点从北码头出发，傍晚之前返回。
这张发票列出了12箱苹果，每箱售价85元。
一条安静的小河从旧磨坊和乡村学校之间流过。
请妥善保管收据，退款时需要出示购买凭证。
工程师两次测量大桥，发现它在夏季长了3厘米。
把面粉和温水搅拌均匀，再让面团发酵90分钟。
图书馆新购进一批历史、地理和自然科学书籍。
来访人员必须在上午九点以前到东门登记。
过去十年的降雨量明显增加，主要集中在秋季。
委员会为什么把表决推迟到了星期三？""",
}
POSES = ["straight", "tilted", "upside down"]
WIDTH, HEIGHT, MARGIN, LINES = 768, 1024, 80, 14


@dataclass
class Page:
    path: Path
    language: str
    pose: str
    angle: float  # degrees anticlockwise
    pitch: int  # from one line to the next
    lines: list[str]

    def place(self, box: list[list[float]]) -> tuple[int, float]:
        """Returns the line that a box is on, and how far along it is."""
        x, y = np.mean(box, axis=0) - (WIDTH / 2, HEIGHT / 2)
        sin, cos = math.sin(math.radians(self.angle)), math.cos(math.radians(self.angle))
        return round((x * sin + y * cos + HEIGHT / 2 - top(self.pitch)) / self.pitch), x * cos - y * sin


def top(pitch: int) -> float:
    return (HEIGHT - pitch * (LINES - 1)) / 2


def typeset(language: str, font: ImageFont.FreeTypeFont, rng: random.Random) -> list[str]:
    """Fills lines with paragraphs, whose last lines are short."""
    lines: list[str] = []
    space = " " if language == "English" else ""
    while len(lines) < LINES:
        paragraph = space.join(rng.sample(SENTENCES[language].splitlines(), 3))
        lines.append("")
        for word in paragraph.split() if space else paragraph:
            if font.getlength(lines[-1] + space + word) > WIDTH - 2 * MARGIN and word not in "，。、？":
                lines.append("")
            lines[-1] = (lines[-1] + space + word).strip()
    return lines[:LINES]


def scanned(image: Image.Image, seed: int) -> Image.Image:
    """Adds the blur, noise and JPEG blocks of a cheap scanner."""
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(0.7)), dtype=np.float64)
    noisy = pixels + np.random.default_rng(seed).normal(0, 8, pixels.shape)
    file = io.BytesIO()
    Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=60)
    return Image.open(file)


def render(folder: Path) -> list[Page]:
    pages = []
    for seed, (language, pose, i) in enumerate(product(FONTS, POSES, range(5))):
        rng = random.Random(seed)
        size = rng.choice([16, 18, 20, 24, 28])
        font = ImageFont.truetype(FONT_FOLDER / FONTS[language][i], size)
        angle = {"straight": 0, "tilted": [-12, -5, 2, 7, 15][i], "upside down": [180, 180, 180, 177, 184][i]}[pose]
        page = Page(folder / f"{seed:02}.png", language, pose, angle, round(size * 1.6), typeset(language, font, rng))
        paper = (245, 242, 232)
        image = Image.new("RGB", (WIDTH, HEIGHT), paper)
        for row, line in enumerate(page.lines):
            ImageDraw.Draw(image).text((MARGIN, top(page.pitch) + row * page.pitch), line, (30, 30, 40), font, "lm")
        image = image.rotate(angle, Image.Resampling.BICUBIC, fillcolor=paper)
        (scanned(image, seed) if seed % 2 else image).save(page.path)
        pages.append(page)
    return pages
