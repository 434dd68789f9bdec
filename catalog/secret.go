package catalog

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

const (
	referencePattern = `\$\{env:[A-Za-z_]\w*\}`
	secretWords      = `password|passwd|pwd|passphrase|secret|token|credentials?|(?:secret|api|account|private|keystore|service)[._-]?key|` +
		`secret[._-]?access[._-]?key|user[._-]?info|auth[._-]?params`
)

var (
	reference = regexp.MustCompile(referencePattern)
	// A user's name may stand before the reference, as in basic authentication.
	onlyReference = regexp.MustCompile(`^(?:[^:]*:)?` + referencePattern + `$`)
	secretKey     = regexp.MustCompile(`(?i)(?:` + secretWords + `)$`)
	// These find secrets inside a JAAS configuration or a URL.
	secretSetting = regexp.MustCompile(`(?i)(?:` + secretWords + `)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;&]*))`)
	urlPassword   = regexp.MustCompile(`://[^/@\s:]*:([^/@\s]*)@|^jdbc:oracle:\w+:[^/@]+/([^@]*)@`)
	// Free text, such as a comment or an expression, is not searched.
	urlOrJAAS = regexp.MustCompile(`^\s*(?:jdbc:|[\w+.-]+://|[\w.$]*LoginModule\s)`)
)

// HoldsSecret reports whether a property or option has a password, key or
// token written out in it: as its value, in a JAAS configuration, or in a URL.
// A catalog refuses to store such a one. A reference to an environment
// variable, "${env:NAME}", is no secret.
func HoldsSecret(key, value string) bool {
	literal := func(text string) bool {
		text = strings.TrimSpace(text)
		return text != "" && !strings.EqualFold(text, "true") && !strings.EqualFold(text, "false") && reference.FindString(text) != text
	}
	key = strings.TrimSpace(key)
	if secretKey.MatchString(key) {
		named := strings.HasSuffix(strings.ToLower(key), "info") && onlyReference.MatchString(value)
		return literal(value) && !named
	}
	if !isJAAS(key) && !urlOrJAAS.MatchString(value) {
		return false
	}
	found := append(secretSetting.FindAllStringSubmatch(value, -1), urlPassword.FindAllStringSubmatch(value, -1)...)
	return slices.ContainsFunc(found, func(match []string) bool { return slices.ContainsFunc(match[1:], literal) })
}

func isJAAS(key string) bool {
	return strings.HasSuffix(strings.ToLower(strings.TrimSpace(key)), "jaas.config")
}

// ExpandOptions returns a copy of options in which each "${env:NAME}" is
// replaced by that environment variable, which must be set. Inside a JAAS
// configuration the value is quoted as need be. The result holds secrets, so it
// must be neither stored nor logged.
func ExpandOptions(options map[string]string) (map[string]string, error) {
	expanded := make(map[string]string, len(options))
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(options)) {
		text, end := options[key], 0
		var b strings.Builder
		for _, at := range reference.FindAllStringIndex(text, -1) {
			name := text[at[0]+len("${env:") : at[1]-1]
			value, ok := os.LookupEnv(name)
			if !ok {
				errs = append(errs, fmt.Errorf("%w option %s: the environment variable %s is not set", ErrInvalid, key, name))
			}
			if before := text[:at[0]]; isJAAS(key) && strings.TrimSpace(before) != "" {
				value = quoteJAAS(before, value)
			}
			b.WriteString(text[end:at[0]] + value)
			end = at[1]
		}
		expanded[key] = b.String() + text[end:]
	}
	if errs != nil {
		return nil, errors.Join(errs...)
	}
	return expanded, nil
}

var (
	quotedString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|["'].*`)
	jaasEscapes  = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `'`, `\'`, "\n", `\n`, "\r", `\r`)
)

// quoteJAAS makes value stay one string where it follows before.
func quoteJAAS(before, value string) string {
	value = jaasEscapes.Replace(value)
	// A quoted string that takes in one more character is still open.
	if quoted := quotedString.FindAllStringIndex(before+"x", -1); quoted != nil && quoted[len(quoted)-1][1] > len(before) {
		return value
	}
	return `"` + value + `"`
}
