# Bash completion for ckptview.

_ckptview() {
    local current=${COMP_WORDS[COMP_CWORD]} words=
    if [[ ${COMP_WORDS[COMP_CWORD - 1]} == --page ]]; then
        words="overview tensors training contents compare run"
    elif [[ $current == -* ]]; then
        words="--page --screenshot --size --help --version"
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _ckptview ckptview
