// Package remotetest owns a real S3 server on loopback, for tests of s3:// remote storage.
package remotetest

import (
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/howdah-store/howdah/server/internal/child"
)

// The server's one bucket and key.
const (
	Bucket    = "remote"
	accessKey = "REMOTETESTACCESSKEY0"
	secretKey = "remotetestsecretremotetestsecret00000000"
)

// Server is a running S3 server.
type Server struct {
	Endpoint string
	Client   *s3.Client
}

// StartS3 runs MinIO until the test ends.
func StartS3(t testing.TB) *Server {
	t.Helper()
	if _, err := exec.LookPath("minio"); err != nil {
		t.Skip("minio is not installed")
	}
	server := &Server{Endpoint: startMinIO(t)}
	server.Client = s3.New(s3.Options{
		BaseEndpoint: &server.Endpoint, Region: "us-east-1", UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider(accessKey, secretKey, ""),
	})
	_, err := server.Client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new(Bucket)})
	require.NoError(t, err)
	return server
}

// UseCredentials points the AWS SDK of this process, and of its children, at the server's key alone.
func UseCredentials(t testing.TB) {
	missing := filepath.Join(t.TempDir(), "missing")
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": accessKey, "AWS_SECRET_ACCESS_KEY": secretKey, "AWS_SESSION_TOKEN": "",
		"AWS_PROFILE": "", "AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": missing, "AWS_SHARED_CREDENTIALS_FILE": missing,
	} {
		t.Setenv(name, value)
	}
}

func startMinIO(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := listener.Addr().String()
	require.NoError(t, listener.Close())

	home := t.TempDir()
	minio := exec.Command("minio", "server", "--quiet", "--address", address, filepath.Join(home, "data"))
	minio.Env = []string{
		"HOME=" + home, "MINIO_ROOT_USER=" + accessKey, "MINIO_ROOT_PASSWORD=" + secretKey,
		"MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_BROWSER=off",
	}
	minio.Stderr = t.Output()
	minio.SysProcAttr = child.Attributes(syscall.SIGKILL)
	require.NoError(t, minio.Start())
	t.Cleanup(func() {
		require.NoError(t, minio.Process.Kill())
		_ = minio.Wait() // It was killed.
	})

	endpoint := "http://" + address
	require.Eventually(t, func() bool {
		response, err := http.Get(endpoint + "/minio/health/cluster")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}, time.Minute, 50*time.Millisecond, "MinIO did not start")
	return endpoint
}
