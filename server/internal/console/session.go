package console

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/howdah-store/howdah/server/internal/account"
	"github.com/howdah-store/howdah/server/internal/s3err"
	"github.com/howdah-store/howdah/server/internal/token"
)

const (
	sessionCookie = "howdah_session"
	noticeCookie  = "howdah_notice"
	sessionLife   = 12 * time.Hour
)

var errSignedOut = refuse(http.StatusUnauthorized, "The session has ended. Sign in again.")

// session is the content of the cookie. Its key or token is checked anew on every request.
type session struct {
	AccessKey     string // Empty for the operator.
	SecretDigest  string // Ends the session if the key is made anew with another secret.
	OperatorToken string
	FormToken     string
	Until         time.Time
}

func secretDigest(key *account.Key) string {
	sum := sha256.Sum256([]byte(key.Secret.Reveal()))
	return hex.EncodeToString(sum[:])
}

func (c *console) resumeSession(v *visit) error {
	var s session
	if json.Unmarshal(v.cookie(sessionCookie), &s) != nil || time.Now().After(s.Until) {
		return errSignedOut
	}
	if s.AccessKey == "" {
		if !c.isOperatorToken(s.OperatorToken) {
			return errSignedOut
		}
		v.session = &s
		return nil
	}
	key, err := c.Accounts.Key(v.ctx, s.AccessKey)
	if errors.Is(err, s3err.InvalidAccessKeyID) || err == nil && secretDigest(key) != s.SecretDigest {
		return errSignedOut
	}
	if err == nil {
		v.session, v.Key = &s, key
	}
	return err
}

func (c *console) isOperatorToken(text string) bool {
	if c.Verifier == nil {
		return true
	}
	claims, err := c.Verifier.Verify(text)
	return err == nil && claims.Scope == token.Admin
}

func (c *console) signInPage(v *visit) error {
	return v.render("sign_in", struct {
		*visit
		NeedsToken bool
	}{v, c.Verifier != nil})
}

func (c *console) signIn(v *visit) error {
	s := session{FormToken: rand.Text(), Until: time.Now().Add(sessionLife)}
	if v.Query("as") == "operator" {
		if s.OperatorToken = v.Typed("token"); !c.isOperatorToken(s.OperatorToken) {
			return refuse(http.StatusForbidden, "That is not an admin token of this store.")
		}
	} else {
		key, err := c.Accounts.Key(v.ctx, v.Typed("access_key"))
		if errors.Is(err, s3err.InvalidAccessKeyID) || err == nil && !equalSecrets(v.Typed("secret_key"), key.Secret.Reveal()) {
			return refuse(http.StatusForbidden, "The access key or its secret is wrong, or the key has expired.")
		}
		if err != nil {
			return err
		}
		s.AccessKey, s.SecretDigest = key.ID, secretDigest(key)
	}
	content, err := json.Marshal(s)
	if err != nil {
		return err
	}
	v.setCookie(sessionCookie, content)
	if next := v.Query("next"); isOwnPage(next) {
		return v.redirect(next)
	}
	return v.redirect(Path)
}

// isOwnPage reports whether a browser would stay in the console's origin if it were sent there.
func isOwnPage(target string) bool { return strings.HasPrefix(target, Path) }

func (c *console) signOut(v *visit) error {
	v.setCookie(sessionCookie, nil)
	return v.redirect(link("/sign-in"))
}

// done ends a change: the page that it leads to shows the notice.
func (v *visit) done(notice, to string) error {
	v.setCookie(noticeCookie, []byte(notice))
	return v.redirect(to)
}

// setCookie seals the content, or with nil removes the cookie.
func (v *visit) setCookie(name string, content []byte) {
	cookie := &http.Cookie{Name: name, Path: Path, HttpOnly: true, Secure: v.isSecure(), SameSite: http.SameSiteLaxMode, MaxAge: -1}
	if content != nil {
		cookie.Value, cookie.MaxAge = base64.RawURLEncoding.EncodeToString(v.keyring.Seal(content, name)), 0
	}
	v.echo.SetCookie(cookie)
}

func (v *visit) isSecure() bool { return v.echo.Scheme() == "https" }

// cookie returns what setCookie sealed, or nil. Two of one name count as none: cookies ignore ports,
// so a page on the S3 endpoint could plant the second.
func (v *visit) cookie(name string) []byte {
	cookies := v.echo.Request().CookiesNamed(name)
	if len(cookies) != 1 {
		return nil
	}
	sealed, _ := base64.RawURLEncoding.DecodeString(cookies[0].Value) // What is damaged does not open.
	content, _ := v.keyring.Open(sealed, name)
	return content
}
