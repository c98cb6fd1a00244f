#pragma once

#include <QDialog>

class QLineEdit;

namespace ckptview::ui {

/// One of ssh's questions, as plain text.
class SshQuestion final : public QDialog {
    Q_OBJECT

public:
    /// `kind` is ssh's SSH_ASKPASS_PROMPT: "confirm" for a permission, "none" for a notice, else "".
    SshQuestion(const QString& question, const QString& kind);

    /// What ssh is to read, once the dialog is accepted.
    QString answer() const;

private:
    /// Null for a question that a button answers.
    QLineEdit* m_secret = nullptr;
};

/// Makes the ssh that this process starts ask its questions through `program`, which is ckptview.
void passSshQuestionsTo(const QString& program);
/// Whether such an ssh started this process.
bool isStartedForSshQuestion();
/// Shows the question and prints the answer. Returns the exit status.
int answerSshQuestion(const QString& question);

} // namespace ckptview::ui
