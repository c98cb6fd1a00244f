#include "ui/dialogs/ssh_question.h"

#include "core/io/parent_process.h"
#include "core/io/text.h"
#include "core/remote/hosts.h"
#include "ui/look.h"
#include "ui/theme/flat_style.h"

#include <QApplication>
#include <QBoxLayout>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QTimer>

#include <cstdio>

namespace ckptview::ui {

SshQuestion::SshQuestion(const QString& question, const QString& kind)
{
    constexpr qsizetype kMostLines = 30;
    QStringList lines;
    for (const auto& line : question.trimmed().remove('\r').split('\n').mid(0, kMostLines)) {
        lines << oneLine(line.toStdString());
    }
    const bool isOfHostKey = question.contains("(yes/no");
    const bool isNotice = kind == "none";
    auto* column = columnOf({headingLabel(isNotice ? "ssh says" : "ssh asks"), plainLabel(lines.join('\n'))});
    auto* agree = new QPushButton(isOfHostKey ? "&Trust it and connect"
            : kind == "confirm"               ? "&Allow"
                                              : "Send");
    auto* cancel = new QPushButton("Cancel");
    if (!isOfHostKey && !isNotice && kind != "confirm") {
        m_secret = new QLineEdit;
        m_secret->setEchoMode(QLineEdit::Password);
        m_secret->setAccessibleName("Answer");
        column->addWidget(m_secret);
        column->addWidget(dimLabel("The answer goes to ssh, and is not stored."));
    }
    column->addLayout(rowOf({{}, agree, cancel}));
    column->setContentsMargins(px(kPadding), px(kPadding), px(kPadding), px(kPadding));
    column->setSpacing(px(kGap));
    setLayout(column);
    setWindowTitle("ssh – ckptview");
    resize(px(600), column->totalHeightForWidth(px(600)));
    agree->setObjectName("agree");
    agree->setHidden(isNotice);
    agree->setProperty(kAccentProperty, m_secret != nullptr);
    // A stray Enter must not trust a key.
    (m_secret != nullptr ? agree : cancel)->setDefault(true);
    (m_secret != nullptr ? static_cast<QWidget*>(m_secret) : cancel)->setFocus();
    connect(agree, &QPushButton::clicked, this, &QDialog::accept);
    connect(cancel, &QPushButton::clicked, this, &QDialog::reject);
}

QString SshQuestion::answer() const
{
    return m_secret != nullptr ? m_secret->text() : "yes";
}

void passSshQuestionsTo(const QString& program)
{
    setSshEnvironment(
        {"SSH_ASKPASS=" + toPath(program), "SSH_ASKPASS_REQUIRE=force", "CKPTVIEW_ASKS_FOR_SSH=1"});
}

bool isStartedForSshQuestion()
{
    return qEnvironmentVariableIsSet("CKPTVIEW_ASKS_FOR_SSH");
}

int answerSshQuestion(const QString& question)
{
    const ParentProcess ssh;
    SshQuestion dialog(question, qEnvironmentVariable("SSH_ASKPASS_PROMPT"));
    // The attempt may be cancelled in the window, or by the server.
    QTimer watcher;
    QObject::connect(&watcher, &QTimer::timeout, &dialog, [&] {
        if (!ssh.isAlive()) {
            dialog.reject();
        }
    });
    watcher.start(100);
    dialog.show();
    dialog.activateWindow();
    if (dialog.exec() == QDialog::Accepted) {
        return std::puts(dialog.answer().toUtf8().constData()) < 0 ? 1 : 0;
    }
    // Left alone, ssh would take that for an empty password, send it, and ask again.
    if (ssh.isAlive()) {
        std::fputs("ssh's question was cancelled\n", stderr);
        ssh.terminate();
    }
    return 1;
}

} // namespace ckptview::ui
