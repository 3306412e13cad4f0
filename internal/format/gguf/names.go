package gguf

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Extension ends the names of the files, which are otherwise free but for those of a model's parts.
const Extension = ".gguf"

var partPattern = regexp.MustCompile(`^(.*)-(\d{5})-of-(\d{5})\.gguf$`)

func partName(stem string, index, count int) string {
	return fmt.Sprintf("%s-%05d-of-%05d%s", stem, index+1, count, Extension)
}

// cutPart returns what comes before the numbers in the name of a part, and how many parts there are.
// For any other name there are 0.
func cutPart(name string) (stem string, count int) {
	found := partPattern.FindStringSubmatch(name)
	if found == nil {
		return strings.TrimSuffix(name, Extension), 0
	}
	count, _ = strconv.Atoi(found[3]) // five digits
	return found[1], count
}

// Parts returns, in order, the files of the model that a file's name makes it one of.
func Parts(name string) []string {
	stem, count := cutPart(name)
	if count == 0 {
		return []string{name}
	}
	names := make([]string, count)
	for index := range names {
		names[index] = partName(stem, index, count)
	}
	return names
}

// accessories mark the names of the files that go with a model: projectors, calibration data and draft heads.
var accessories = []string{"mmproj", "imatrix", "mtp-", "eagle3-", "dflash-", "dspark-"}

func isAccessory(file string) bool {
	name := strings.ToLower(path.Base(file))
	return slices.ContainsFunc(accessories, func(mark string) bool { return strings.Contains(name, mark) })
}

// Models returns, sorted, the first file of each model among some paths.
// Accessories count only if there is nothing else, so that loading one says what it is.
func Models(files []string) (models []string) {
	for _, file := range files {
		// macOS copies a file's attributes to "._NAME".
		if path.Ext(file) != Extension || strings.HasPrefix(path.Base(file), "._") {
			continue
		}
		if stem, count := cutPart(file); count > 0 {
			file = partName(stem, 0, count)
		}
		models = append(models, file)
	}
	slices.Sort(models)
	models = slices.Compact(models)
	if proper := slices.DeleteFunc(slices.Clone(models), isAccessory); len(proper) > 0 {
		return proper
	}
	return models
}

// Quant returns the last word of a model's name, such as Q4_K_M, which by custom says how it is quantised.
func Quant(file string) string {
	stem, _ := cutPart(path.Base(file))
	return strings.ToUpper(stem[strings.LastIndexAny(stem, "-.")+1:])
}
