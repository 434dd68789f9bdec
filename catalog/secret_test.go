package catalog_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/hivepipe/hivepipe/catalog"
)

const jaas = "properties.sasl.jaas.config"

func TestHoldsSecret(t *testing.T) {
	for want, options := range map[bool][][2]string{
		true: {
			{"properties.ssl.keystore.password", "hunter2"},
			{"connector.properties.SSL.KEY.PASSWORD ", "hunter2"},
			{"password", "hunter2${env:EMPTY}"},
			{"password", "hunter2:${env:EMPTY}"},
			{"properties.ssl.keystore.key", "-----BEGIN PRIVATE KEY-----"},
			{"fs.s3a.secret.key", "hunter2"},
			{"avro-confluent.basic-auth.user-info", "user:hunter2"},
			{"avro-confluent.bearer-auth.token", "hunter2"},
			{"avro-confluent.url", "https://user:hunter2@registry"},
			{"url", "jdbc:sqlserver://db;Password=hunter2"},
			{"url", "jdbc:oracle:thin:user/hunter2@db:1521:sid"},
			{jaas, `M required username="u" password="hunter2";`},
			{jaas, "M required\r\n password = 'hunter2';"},
			{jaas, `M required password="${env:A}" clientSecret=hunter2;`},
			{"connector.properties.0.value", `org.example.PlainLoginModule required password="hunter2";`},
		},
		false: {
			{"properties.ssl.keystore.password", " ${env:KEY_PASSWORD} "},
			{"properties.ssl.keystore.password", ""},
			{"properties.ssl.keystore.location", "/etc/keys.jks"},
			{"properties.sasl.oauthbearer.token.endpoint.url", "https://login/token"},
			{"avro-confluent.basic-auth.credentials-source", "USER_INFO"},
			{"avro-confluent.basic-auth.user-info", "user:${env:P}"},
			{"avro-confluent.url", "https://user:${env:P}@registry:8081"},
			{"avro-confluent.url", "http://registry:8081/?user_id=7"},
			{"has_secret", "false"},
			{"flink.schema.0.name", "password"},
			{"flink.schema.1.expr", "token = 'http://x'"},
			{"comment", "see https://wiki/page?token=howto"},
			{jaas, "${env:JAAS}"},
			{jaas, `M required username="u" password="${env:P}" tokenauth="true";`},
			{jaas, `Krb5LoginModule required useKeyTab=true storeKey=true keyTab="/k" principal="u@R";`},
		},
	} {
		for _, option := range options {
			if got := catalog.HoldsSecret(option[0], option[1]); got != want {
				t.Errorf("%q: got %t", option, got)
			}
		}
	}
}

func TestExpandOptions(t *testing.T) {
	t.Setenv("P", `a"b\c ${env:P}`)
	for _, test := range []struct{ key, text, want string }{
		{"password", "${env:P}", `a"b\c ${env:P}`},
		{"pattern", "$dt ${other} ${env:}", "$dt ${other} ${env:}"},
		{jaas, "${env:P}", `a"b\c ${env:P}`},
		{jaas, `M required username="it's" password="${env:P}";`, `M required username="it's" password="a\"b\\c ${env:P}";`},
		{jaas, `M required username="u" password=${env:P};`, `M required username="u" password="a\"b\\c ${env:P}";`},
	} {
		options := map[string]string{test.key: test.text}
		if got, err := catalog.ExpandOptions(options); err != nil || got[test.key] != test.want || options[test.key] != test.text {
			t.Errorf("%s: got %q, %v; want %q", test.text, got, err, test.want)
		}
	}
	_, err := catalog.ExpandOptions(map[string]string{"password": "${env:P}${env:HIVEPIPE_UNSET}"})
	if !errors.Is(err, catalog.ErrInvalid) || !strings.Contains(err.Error(), "HIVEPIPE_UNSET") || strings.Contains(err.Error(), `a"b`) {
		t.Errorf("got %v", err)
	}
}
