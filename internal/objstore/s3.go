package objstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const (
	// roleVariable opts in to the credentials of the machine, task or pod,
	// which come from a metadata address.
	roleVariable = "FOOTFALL_S3_USE_ROLE"
	// maxSinglePut is S3's limit. Below it an object is one request, so a crash
	// leaves no parts behind to be billed.
	maxSinglePut = 5 << 30
	// attempts is low because callers retry, and report the cause meanwhile.
	attempts = 3
)

// bucket is a Store on S3.
type bucket struct {
	client       minio.Core
	name, prefix string // the prefix is empty or ends in a slash
}

func splitBucket(location string) (name, prefix string, err error) {
	name, prefix, _ = strings.Cut(location, "/")
	if strings.ContainsAny(location, "@?") || strings.Contains(name, ":") {
		return "", "", errors.New("write s3://bucket/prefix alone: credentials go in AWS_ACCESS_KEY_ID and " +
			"AWS_SECRET_ACCESS_KEY, and the server in AWS_ENDPOINT_URL")
	}
	if err := s3utils.CheckValidBucketName(name); err != nil {
		return "", "", fmt.Errorf("s3://%s: %w", name, err)
	}
	if prefix = strings.Trim(prefix, "/"); prefix == "" {
		return name, "", nil
	}
	return name, prefix + "/", checkKey(prefix)
}

func openBucket(location string) (Store, error) {
	name, prefix, err := splitBucket(location)
	if err != nil {
		return nil, err
	}
	endpoint, err := url.Parse(cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("AWS_ENDPOINT_URL must look like https://host or http://host:port")
	}
	creds, err := credentialsFromEnv()
	if err != nil {
		return nil, err
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds:      creds,
		Secure:     endpoint.Scheme == "https",
		Region:     cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		MaxRetries: attempts,
	})
	if err != nil {
		return nil, fmt.Errorf("AWS_ENDPOINT_URL: %w", err)
	}
	return bucket{*client, name, prefix}, nil
}

func credentialsFromEnv() (*credentials.Credentials, error) {
	id, secret := os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")
	switch {
	case id != "" && secret != "":
		return credentials.NewStaticV4(id, secret, os.Getenv("AWS_SESSION_TOKEN")), nil
	case os.Getenv(roleVariable) == "true":
		return credentials.NewIAM(""), nil
	}
	return nil, errors.New("no S3 credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or " +
		roleVariable + "=true to use the role of this machine or pod")
}

func (b bucket) String() string { return strings.TrimSuffix("s3://"+b.name+"/"+b.prefix, "/") }

func (b bucket) Put(ctx context.Context, key string, body io.ReaderAt, size int64) error {
	return b.put(ctx, key, body, size, minio.PutObjectOptions{})
}

func (b bucket) PutIfAbsent(ctx context.Context, key string, body io.ReaderAt, size int64) error {
	var options minio.PutObjectOptions
	options.SetMatchETagExcept("*")
	return b.put(ctx, key, body, size, options)
}

func (b bucket) put(ctx context.Context, key string, body io.ReaderAt, size int64, options minio.PutObjectOptions) error {
	if err := checkKey(key); err != nil {
		return err
	}
	// Content-MD5 is the one checksum that every S3 server verifies. It is
	// signed, so hashing the body a second time would add nothing.
	options.SendContentMd5, options.DisableContentSha256 = true, true
	options.DisableMultipart = size <= maxSinglePut
	_, err := b.client.Client.PutObject(ctx, b.name, b.prefix+key, io.NewSectionReader(body, 0, size), size, options)
	return b.explain(key, err)
}

func (b bucket) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	var options minio.GetObjectOptions
	err := checkKey(key)
	switch {
	case err != nil:
	case length == 0: // HTTP has no empty range
		_, err = b.Stat(ctx, key)
		return http.NoBody, err
	case length != ToEnd:
		err = options.SetRange(offset, offset+length-1)
	case offset != 0:
		err = options.SetRange(offset, 0)
	}
	if err != nil {
		return nil, err
	}
	body, _, _, err := b.client.GetObject(ctx, b.name, b.prefix+key, options)
	return body, b.explain(key, err)
}

func (b bucket) Stat(ctx context.Context, key string) (Object, error) {
	if err := checkKey(key); err != nil {
		return Object{}, err
	}
	info, err := b.client.StatObject(ctx, b.name, b.prefix+key, minio.StatObjectOptions{})
	if minio.ToErrorResponse(err).StatusCode == 0 {
		return Object{key, info.Size}, b.explain(key, err)
	}
	// A refused HEAD has no body, so a missing bucket looks like a missing
	// object and a wrong key like a lack of rights. A GET tells them apart.
	body, info, _, err := b.client.GetObject(ctx, b.name, b.prefix+key, minio.GetObjectOptions{})
	if err != nil {
		return Object{}, b.explain(key, err)
	}
	return Object{key, info.Size}, body.Close()
}

func (b bucket) List(ctx context.Context, prefix string) ([]Object, error) {
	var objects []Object
	for info := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix + prefix, Recursive: true}) {
		if info.Err != nil {
			return nil, b.explain(prefix, info.Err)
		}
		if !strings.HasSuffix(info.Key, "/") { // some servers list folders
			objects = append(objects, Object{strings.TrimPrefix(info.Key, b.prefix), info.Size})
		}
	}
	slices.SortFunc(objects, func(a, b Object) int { return strings.Compare(a.Key, b.Key) })
	return objects, ctx.Err() // a cancelled listing just ends
}

func (b bucket) Delete(ctx context.Context, key string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	return b.explain(key, b.client.RemoveObject(ctx, b.name, b.prefix+key, minio.RemoveObjectOptions{}))
}

func (b bucket) explain(key string, err error) error {
	if err == nil {
		return nil
	}
	code := minio.ToErrorResponse(err).Code
	switch code {
	case minio.NoSuchKey:
		err = ErrNotFound
	case minio.PreconditionFailed:
		err = ErrExists
	case minio.NoSuchBucket:
		err = fmt.Errorf("%w: the bucket %s does not exist at %s: create it, or check AWS_ENDPOINT_URL", ErrRefused, b.name, b.client.EndpointURL())
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken":
		// The server's own words can repeat the credentials.
		err = fmt.Errorf("the credentials were %w (%s): check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN", ErrRefused, code)
	case minio.AccessDenied:
		err = fmt.Errorf("access was %w: check the credentials, and that they may list the bucket and get, put and delete objects", ErrRefused)
	case "":
		err = fmt.Errorf("the request to %s failed: %w", b.client.EndpointURL(), err)
	default:
		err = fmt.Errorf("%s: %w", code, err)
	}
	return fmt.Errorf("%s/%s: %w", b, key, err)
}
