# Bash completion for ckptview.

_ckptview() {
    local current=${COMP_WORDS[COMP_CWORD]} words=
    if [[ ${COMP_WORDS[COMP_CWORD - 1]} == --page ]]; then
        words="overview tensors training contents files graph compare settings run runs sizes"
    elif [[ $current == -* ]]; then
        words=$(QT_QPA_PLATFORM=offscreen "${1/#\~/$HOME}" --help 2>/dev/null | grep -oE '^  (-[a-z], )?--[a-z-]+' |
            grep -oE -- '--.*')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _ckptview ckptview
