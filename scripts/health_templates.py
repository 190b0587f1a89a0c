"""Generated training texts: every complaint in many frames, and the same words in news and figures of speech.

The written examples show each wording once. These teach the model which part of a wording matters.
"""

import random
import re

from scripts.health_data import Example

_SLOT = re.compile(r"<(\w+)>")
_FILLERS = {
    "infection": "the flu|flu|covid|COVID-19|coronavirus|strep|bronchitis|pneumonia|norovirus|RSV"
    "|tonsillitis|food poisoning|a stomach bug|the stomach flu|a sinus infection"
    "|an ear infection|a chest infection|measles|shingles|chickenpox|dengue|mpox"
    "|pink eye|a cold|a virus|laryngitis|malaria|whooping cough",
    "disease": "flu|covid|COVID-19|coronavirus|strep|pneumonia|norovirus|RSV|measles|dengue"
    "|mpox|cholera|food poisoning|stomach bug|salmonella|asthma|allergy|hay fever"
    "|migraine|whooping cough|concussion|malaria",
    "symptom": "a fever|a high fever|a cough|a sore throat|a headache|a migraine|a runny nose"
    "|diarrhea|nausea|chills|body aches|stomach cramps|a rash|hives|a stomach ache"
    "|an earache|a toothache|back pain|allergies|hay fever|the sniffles|a temperature"
    "|heartburn|a stuffy nose|itchy eyes|chest pain|an upset stomach",
    "complaint": "headache|migraine|cough|cold|fever|flu|sore throat|stomach bug|nausea|rash"
    "|toothache|hay fever",
    "doing": "throwing up|vomiting|puking|coughing|sneezing|wheezing|shivering|retching"
    "|sniffling|itching|being sick|barfing|heaving",
    "state": "sick|ill|unwell|poorly|feverish|nauseous|queasy|dizzy|congested|achy"
    "|lightheaded|under the weather",
    "part": "head|throat|stomach|tummy|back|ear|tooth|knee|ankle|neck|chest|wrist|shoulder|foot|hip",
    "hurts": "hurts|is killing me|is throbbing|aches|is so sore|is hurting|is in so much pain|is aching",
    "limb": "ankle|wrist|knee|foot|arm|leg|finger|toe|thumb|shoulder|back|elbow|hand",
    "injured": "sprained|twisted|rolled|broke|fractured|dislocated|hurt|injured|bruised|tweaked"
    "|burned|strained",
    "kin": "son|daughter|kid|wife|husband|mom|dad|toddler|baby|sister|brother|roommate|girlfriend|boyfriend",
    "when": "today|all night|all day|since yesterday|this morning|again|all week|since Monday"
    "|right now|tonight|",
    "very": "so|really|super|pretty|a bit|very||",
    "doing_what": "at the gym|playing soccer|on the stairs|at work|skiing|on a hike|in the kitchen"
    "|at practice|",
    "thing": "traffic|weather|job|commute|app|printer|homework|election|meeting|update"
    "|landlord|season|referee|queue|paperwork|drama|wifi|group chat|essay|train"
    "|construction|government|show|phone|exam|snow|nonsense",
    "treat": "song|beat|track|video|trick|goal|outfit|car|remix|solo|trailer|design|view|game|mural|bike",
    "craze": "Bieber|World Cup|playoff|baby|cabin|spring|election|football|Oscar|Christmas"
    "|festival|Barbie|derby|wedding|Star Wars|cricket|gold|dance|holiday|cup final"
    "|Beatles|hockey|basketball",
    "chore": "mornings|exercise|drama|work|studying|Mondays|cleaning|small talk|responsibility|fake people",
    "object": "phone|record|promise|glasses|heart|headphones|budget|diet|charger|mug|silence|routine",
    "body": "CDC|WHO|Health officials|The health ministry|County|State|NHS|Hospital|City|Health department",
    "place": "Texas|Ohio|London|India|California|the region|schools|Europe|New York|the county|Australia",
    "number": "3|12|40|85|200|500|1,200|4,000|dozens of|hundreds of|two|five",
    "star": "Quarterback|Striker|Star guard|Captain|Rookie|Senator|Mayor|Goalkeeper|Pitcher|Minister",
    "before": "ugh|well|omg|great,|honestly|ok so|wow|man|yep|lol||||||||||",
    "after": "ugh|lol|smh|!!|.|...|, great|, send help|😭|😩|, what a day|, not even kidding||||||||",
    "injury": "a sprained ankle|a broken wrist|a concussion|a torn ligament|a fractured rib"
    "|whiplash|a pulled muscle|a dislocated shoulder|a broken toe|a knee injury|stitches"
    "|a bad burn",
    "bad": "bad|awful|horrible|terrible|nasty|brutal|massive|killer|stupid|rotten",
    "day": "2|3|4|five|six|ten",
}
_ILL = """I have <infection>|I've got <infection> <when>|down with <infection>
home with <infection> and <symptom>|think I caught <infection>|my <kin> has <infection>
stuck in bed with <infection>|came down with <infection>|I have <symptom> <when>
woke up with <symptom>|got <symptom> and <symptom>|had <symptom> <when>
my <kin> has <symptom> and <symptom>|dealing with <symptom> <when>|off work with <symptom>
<symptom> and <symptom> <when>, I feel awful|this <complaint> is killing me
this <complaint> won't go away|can't shake this <complaint>|so sick of this <complaint>
my <complaint> is getting worse|worst <complaint> ever|can't sleep with this <complaint>
been <doing> <when>|I can't stop <doing>|my <kin> has been <doing> <when>
<doing> and <doing> <when>|I'm <very> <state> <when>|feeling <very> <state>
I feel <very> <state> <when>|my <kin> is <very> <state>|been <state> <when>
my <part> <hurts> <when>|my <part> <hurts>|<injured> my <limb> <doing_what>|I <injured> my <limb>
my <kin> <injured> her <limb> <doing_what>|tested positive for <disease>, feeling <state>
I tested positive <when>|missing the <thing>, I have <infection>|<bad> <complaint> <when>
<complaint> is kicking my butt|day <day> of this <complaint>|I've got <injury>
ended up with <injury> <doing_what>|my <kin> got <injury>|too <state> to face the <thing>
threw up <when>|<symptom> <when>, can't sleep|my allergies are <bad> <when>
my <part> <hurts> and I have <symptom>|can't get rid of this <complaint>
had to leave early with <symptom>"""
_OTHER = """sick of this <thing>|I'm <very> sick of this <thing> <when>|sick and tired of the <thing>
my <kin> is sick of the <thing>|getting sick of <chore>|this <thing> makes me sick
this <thing> is killing me|the <thing> is killing me <when>|this <thing> is a headache
my <thing> is such a pain|the <thing> is a real headache|this <thing> makes me want to throw up
this <thing> is painful|this <treat> is <very> sick|sick <treat>|my <kin> has a sick new <treat>
that <treat> gave me chills|that <treat> is stuck in my head <when>|I have <craze> fever
<craze> fever <when>|my <kin> has <craze> fever|<craze> fever hits <place>
I'm allergic to <chore>|my <kin> is allergic to <chore>|broke my <object> <doing_what>
ill do the <thing> <when>|I feel terrible about the <thing>
<body> reports <number> new <disease> cases|<disease> cases rise in <place>
<disease> outbreak in <place> leaves <number> people sick|<body> warns of <disease> surge
<number> people tested positive for <disease> in <place>|New study links <disease> to <symptom>
How to treat <symptom>|What to do if you have <infection>
Symptoms include <symptom> and <symptom>|If you have <symptom>, stay home
Got <symptom>? Try these remedies|<star> out with <injured> <limb>
<star> tests positive for <disease>
<number> people <doing> after outbreak in <place>, officials say|hope I don't get <infection>
I've never had <infection>|reading an article about <disease>
new <disease> vaccine approved in <place>|I'm tired of the news about <disease>
<star> sidelined by <injury>|<disease> is spreading in <place>|<disease> cases are up <when>
<number> deaths from <disease>|<disease> can cause <symptom>|Why <disease> is getting worse
tested negative for <disease>|<thing> cancelled over <disease> rules|sick of <chore> <when>
this <thing> is giving me a headache|my <thing> has a virus"""


def generate(each: int, seed: int = 0) -> list[Example]:
    """Up to `each` different texts from every frame."""
    choose = random.Random(seed).choice
    fillers = {slot: options.split("|") for slot, options in _FILLERS.items()}
    texts = {
        " ".join(_SLOT.sub(lambda slot: choose(fillers[slot[1]]), f"<before> {frame} <after>").split()): label
        for frames, label in ((_ILL, True), (_OTHER, False))
        for frame in re.split(r"[|\n]", frames)
        for _ in range(each)
    }
    return [Example(text, label, "generated") for text, label in texts.items()]
