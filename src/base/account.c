#include "base/account.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/resource.h>
#include <unistd.h>

eddy_status eddy__change_user(const char *name)
{
    const struct passwd *account = getpwnam(name);
    if (account == NULL)
        return eddy_fail(EDDY_ENOTFOUND, "there is no Unix user \"%s\"", name);
    uid_t user = account->pw_uid;
    gid_t group = account->pw_gid;
    if (user == getuid() && user == geteuid())
        return EDDY_OK;
    if (initgroups(name, group) != 0 || setgid(group) != 0 || setuid(user) != 0)
        return eddy_fail_errno(errno, "cannot change to user \"%s\"", name);
    return EDDY_OK;
}

long eddy__raise_file_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    return (long)(setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur);
}
