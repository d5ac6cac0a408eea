;;; dabs.el --- Eglot for dabs.yaml  -*- lexical-binding: t; -*-

;; Package-Requires: ((emacs "29.1"))
;; Version: 0.1.0

;;; Commentary:

;; A mode for dabs's recipe files alone, so that other YAML files keep their own server.

;;; Code:

(defvar eglot-server-programs)
(declare-function eglot-ensure "eglot")

(defun dabs--yaml-mode ()
  "Switch to the best YAML mode that this Emacs has."
  (funcall (cond ((fboundp 'yaml-mode) 'yaml-mode)
                 ((and (fboundp 'treesit-language-available-p)
                       (funcall 'treesit-language-available-p 'yaml))
                  'yaml-ts-mode)
                 (t 'conf-colon-mode))))

;;;###autoload
(define-derived-mode dabs-mode dabs--yaml-mode "dabs"
  "Major mode for dabs.yaml, with its language server."
  :syntax-table nil
  :abbrev-table nil
  (eglot-ensure))

;;;###autoload
(add-to-list 'auto-mode-alist '("/\\(?:dabs\\|\\.dabs/recipes\\)\\.yaml\\'" . dabs-mode))

(with-eval-after-load 'eglot
  (add-to-list 'eglot-server-programs '((dabs-mode :language-id "yaml") "dabs-lsp")))

(provide 'dabs)
;;; dabs.el ends here
