/* How a client must prove who it is, as auth_type or an HBA line says. */
#ifndef EDDYPOOL_LOGIN_METHOD_H
#define EDDYPOOL_LOGIN_METHOD_H

enum method_kind {
    METHOD_REJECT,
    METHOD_ANY,
    METHOD_TRUST,
    METHOD_PASSWORD,
    METHOD_MD5,
    METHOD_SCRAM,
    METHOD_CERT,
    METHOD_PEER,
    METHOD_LDAP,
    METHOD_PAM,
};

struct method {
    enum method_kind kind;
    const char *map;                   /* for cert and peer, or NULL */
    const struct directory *directory; /* for LDAP */
};

#endif
