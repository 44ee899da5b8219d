#include "login/pam.h"

#ifdef EDDYPOOL_PAM

#include "base/memory.h"

#include <security/pam_appl.h>

/* PgBouncer's name, so that an existing /etc/pam.d/pgbouncer applies. */
#define SERVICE "pgbouncer"

eddy_status pam_login_available(void)
{
    return EDDY_OK;
}

static int converse(int count, const struct pam_message **messages, struct pam_response **responses,
                    void *password)
{
    if (count < 1 || count > PAM_MAX_NUM_MSG)
        return PAM_CONV_ERR;
    *responses = eddy__zalloc((size_t)count, sizeof(**responses));
    for (int i = 0; i < count; i++) {
        if (messages[i]->msg_style == PAM_PROMPT_ECHO_OFF)
            (*responses)[i].resp = eddy__copy_text(password);
    }
    return PAM_SUCCESS;
}

eddy_status pam_login_check(const char *user, const char *password, const char *host)
{
    struct pam_conv conversation = {converse, (void *)password};
    pam_handle_t *handle = NULL;
    int result =
        pam_start_confdir(SERVICE, user, &conversation, secure_getenv("EDDYPOOL_PAM_DIR"), &handle);
    if (result != PAM_SUCCESS)
        return eddy_fail(EDDY_ESYSTEM, "pam_start() failed: %s", pam_strerror(NULL, result));

    const char *step = "pam_authenticate";
    result = pam_set_item(handle, PAM_RHOST, host);
    if (result == PAM_SUCCESS)
        result = pam_authenticate(handle, PAM_SILENT);
    if (result == PAM_SUCCESS) {
        step = "pam_acct_mgmt";
        result = pam_acct_mgmt(handle, PAM_SILENT);
    }
    eddy_status status = EDDY_OK;
    if (result != PAM_SUCCESS)
        status = eddy_fail(EDDY_EDENIED, "%s() failed: %s", step, pam_strerror(handle, result));
    pam_end(handle, result);
    return status;
}

#else

eddy_status pam_login_available(void)
{
    return eddy_fail(EDDY_EINVAL, "this eddypool was built without PAM");
}

eddy_status pam_login_check(const char *user, const char *password, const char *host)
{
    (void)user, (void)password, (void)host;
    return pam_login_available();
}

#endif
