package hub

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxSeconds is as good as for ever, and fits a time.Duration.
const maxSeconds = 1e9

// configure reads the Python client's variables for what s leaves open.
func (c *Client) configure(s settings) error {
	endpoint := cmp.Or(s.endpoint, os.Getenv("HF_ENDPOINT"), "https://huggingface.co")
	var err error
	c.endpoint, err = url.Parse(strings.TrimRight(endpoint, "/"))
	if err != nil || c.endpoint.Host == "" || (c.endpoint.Scheme != "https" && c.endpoint.Scheme != "http") {
		return fmt.Errorf("the endpoint (HF_ENDPOINT) is %q: want an http or https URL", endpoint)
	}
	c.offline = isTrue(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE")))

	userCache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache")
	home := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(userCache, "huggingface"))
	cacheDir := cmp.Or(s.cacheDir, os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"))
	c.cacheDir, err = expandPath(cmp.Or(cacheDir, filepath.Join(home, "hub")))
	if err != nil {
		return fmt.Errorf("no folder for the model cache (set HF_HOME): %w", err)
	}

	if s.token != nil {
		c.token = strings.TrimSpace(*s.token)
	} else if !isTrue(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
		c.token = implicitToken(home)
	}

	c.askTimeout, err = timeout("HF_HUB_ETAG_TIMEOUT", 10*time.Second)
	if err != nil {
		return err
	}
	c.quickTimeout, _ = timeout("HF_HUB_ETAG_TIMEOUT", 2*time.Second) // checked above
	c.stallTimeout, err = timeout("HF_HUB_DOWNLOAD_TIMEOUT", 30*time.Second)
	return err
}

func isTrue(value string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(value))
}

func implicitToken(home string) string {
	stated := cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"))
	if token := strings.TrimSpace(stated); token != "" {
		return token
	}
	path, err := expandPath(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(home, "token")))
	if err != nil {
		return ""
	}
	saved, _ := os.ReadFile(path) // most users have none
	return strings.TrimSpace(strings.TrimPrefix(string(saved), "\uFEFF"))
}

// timeout reads a variable that counts seconds. As in Python, 0 means the usual time.
func timeout(variable string, usual time.Duration) (time.Duration, error) {
	value := cmp.Or(strings.TrimSpace(os.Getenv(variable)), "0")
	seconds, err := strconv.ParseFloat(value, 64)
	if err != nil || !(seconds >= 0) {
		return 0, fmt.Errorf("%s is %q: want a number of seconds", variable, value)
	}
	return cmp.Or(fromSeconds(seconds), usual), nil
}

func fromSeconds(seconds float64) time.Duration {
	return time.Duration(min(seconds, maxSeconds) * float64(time.Second))
}

// expandPath expands "~" and variables that are set, as the Python client does.
func expandPath(path string) (string, error) {
	if path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = home + path[1:]
	}
	lookUp := func(name string) string { return cmp.Or(os.Getenv(name), "$"+name) }
	return filepath.Abs(os.Expand(path, lookUp))
}
