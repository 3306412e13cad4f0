package speech

import "strings"

// languageNames has Whisper's codes, each with the name that OpenAI's API and transformers give it.
// It is a constant so that a program which does not transcribe does not link it.
const languageNames = "" +
	"af=afrikaans,am=amharic,ar=arabic,as=assamese,az=azerbaijani,ba=bashkir,be=belarusian,bg=bulgarian," +
	"bn=bengali,bo=tibetan,br=breton,bs=bosnian,ca=catalan,cs=czech,cy=welsh,da=danish,de=german,el=greek," +
	"en=english,es=spanish,et=estonian,eu=basque,fa=persian,fi=finnish,fo=faroese,fr=french,gl=galician," +
	"gu=gujarati,ha=hausa,haw=hawaiian,he=hebrew,hi=hindi,hr=croatian,ht=haitian creole,hu=hungarian,hy=armenian," +
	"id=indonesian,is=icelandic,it=italian,ja=japanese,jw=javanese,ka=georgian,kk=kazakh,km=khmer,kn=kannada," +
	"ko=korean,la=latin,lb=luxembourgish,ln=lingala,lo=lao,lt=lithuanian,lv=latvian,mg=malagasy,mi=maori," +
	"mk=macedonian,ml=malayalam,mn=mongolian,mr=marathi,ms=malay,mt=maltese,my=myanmar,ne=nepali,nl=dutch," +
	"nn=nynorsk,no=norwegian,oc=occitan,pa=punjabi,pl=polish,ps=pashto,pt=portuguese,ro=romanian,ru=russian," +
	"sa=sanskrit,sd=sindhi,si=sinhala,sk=slovak,sl=slovenian,sn=shona,so=somali,sq=albanian,sr=serbian," +
	"su=sundanese,sv=swedish,sw=swahili,ta=tamil,te=telugu,tg=tajik,th=thai,tk=turkmen,tl=tagalog,tr=turkish," +
	"tt=tatar,uk=ukrainian,ur=urdu,uz=uzbek,vi=vietnamese,yi=yiddish,yo=yoruba,yue=cantonese,zh=chinese"

// LanguageCode returns Whisper's code for a tag such as "pt-BR", or for a name such as "Portuguese".
// Of one that Whisper does not know, it returns the part before any region.
func LanguageCode(language string) string {
	language, _, _ = strings.Cut(strings.ToLower(strings.ReplaceAll(language, "_", "-")), "-")
	// Whisper has these under older or wider codes.
	const otherCodes = "jw=jv,no=nb,he=iw,tl=fil"
	for entry := range strings.SplitSeq(otherCodes+","+languageNames, ",") {
		if code, name, _ := strings.Cut(entry, "="); name == language {
			return code
		}
	}
	return language
}

// LanguageName returns a language's English name in lower case, or else its code.
func LanguageName(language string) string {
	wanted := LanguageCode(language)
	for entry := range strings.SplitSeq(languageNames, ",") {
		if code, name, _ := strings.Cut(entry, "="); code == wanted {
			return name
		}
	}
	return wanted
}
